/* A status other than 0 means that posix_memalign returns a block that is not aligned as promised.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static void *volatile b[18];
static size_t n[18];
static size_t usable[18];
static void *volatile p;
static void *out;
static size_t kept;
static int code;
static void broken(void) { fputs("posix_memalign returns a block that is not aligned as promised\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 64 || at + 64 >= size ? at + 1 : far + 64 < size ? far : size - 64;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
static struct worker { pthread_t id; sem_t go, done; void (*job)(void); int runs, left; } w[8];
static void take_turns(void *worker) {
    struct worker *me = (struct worker *)worker;
    for (int left = me->left; me->left == left && !sem_wait(&me->go) && me->job;)
        me->job(), sem_post(&me->done);
}
static void *work(void *worker) { take_turns(worker); return NULL; }
static void on_thread(int t, void (*job)(void)) { /* starts it if need be; a NULL job ends it */
    if (!w[t].runs) w[t].left = sem_init(&w[t].go, 0, 0) + sem_init(&w[t].done, 0, 0);
    if (!w[t].runs && (!job || pthread_create(&w[t].id, NULL, work, &w[t]))) return;
    w[t].job = job, w[t].runs = job != NULL, sem_post(&w[t].go);
    if (job) sem_wait(&w[t].done); else pthread_join(w[t].id, NULL);
}
static void in_child(void (*job)(void)) {
    int status = 0, child = fork();
    if (child == 0) { memset(w, 0, sizeof w); job(); exit(0); }
    if (child > 0 && waitpid(child, &status, 0) == child && status) broken();
}
static struct busy { void *(*renew)(void *, size_t), *held[4]; size_t spawns, turn; } busy[8];
static void *passed[8];
static volatile size_t made;
static void *take_turn(void *thread) { /* hands its oldest block on, and renews another thread's */
    struct busy *me = (struct busy *)thread;
    void **place = &me->held[me->turn % 4];
    if (*place && *(void **)*place != place) broken();
    void *old = __atomic_exchange_n(&passed[me->turn % 8], *place, __ATOMIC_SEQ_CST);
    if ((*place = me->renew(old, me->turn++))) *(void **)*place = place;
    made = made + 1;
    return NULL;
}
static void *stay_busy(void *me) {
    for (pthread_t id; !((struct busy *)me)->spawns || !pthread_create(&id, NULL, take_turn, me);)
        if (((struct busy *)me)->spawns) pthread_join(id, NULL); else take_turn(me);
    _exit(0);
}
static void step1(void) { for (size_t i = 0; i < 2; i++) { b[i] = valloc(544594); usable[i] = n[i] = 544594; fill(b[i], usable[i], i); } }
static void step2(void) { kept = n[0] < 458754 ? n[0] : 458754; fill(b[0], kept, 0); p = reallocarray(b[0], 1, 458754); if (p) { b[0] = p; usable[0] = n[0] = 458754; } fill(b[0], usable[0], 0); }
static void *renew3(void *old, size_t turn) { free(old); return malloc(1048588); }
static void *renew4(void *old, size_t turn) { free(old); return posix_memalign(&old, 8, 1835000 + turn % 15 * 16) ? NULL : old; }
static void *renew5(void *old, size_t turn) { free(old); return posix_memalign(&old, 16384, 1835000) ? NULL : old; }
static void step14(void) { b[2] = pvalloc(3144317); usable[2] = n[2] = (3144317 + getpagesize() - 1) & -(size_t)getpagesize(); fill(b[2], usable[2], 2); }
static void child7(void) { b[3] = malloc(1048588); usable[3] = n[3] = 1048588; fill(b[3], usable[3], 3); free(b[3]); b[3] = NULL; usable[3] = n[3] = 0; for (size_t i = 0; i < 15; i++) { out = &code, code = posix_memalign(&out, 8, 1835000 + i * 16); b[3 + i] = code || out == &code ? NULL : out; usable[3 + i] = n[3 + i] = 1835000 + i * 16; fill(b[3 + i], usable[3 + i], 3 + i); } for (size_t i = 0; i < 15; i++) { free(b[3 + i]); b[3 + i] = NULL; usable[3 + i] = n[3 + i] = 0; } out = &code, code = posix_memalign(&out, 16384, 1835000); b[3] = code || out == &code ? NULL : out; if ((uintptr_t)b[3] % 16384) broken(); usable[3] = n[3] = 1835000; fill(b[3], usable[3], 3); free(b[3]); b[3] = NULL; usable[3] = n[3] = 0; on_thread(1, step14); usable[2] = malloc_usable_size(b[2]); fill(b[2], usable[2], 2); }
static void step7(void) { for (size_t i = 0; i < 96; i++) in_child(child7); }
int main(void) {
    on_thread(1, step1);
    on_thread(3, step2);
    { busy[0].renew = renew3; pthread_t id; pthread_create(&id, NULL, stay_busy, &busy[0]); }
    { busy[1].renew = renew4; pthread_t id; pthread_create(&id, NULL, stay_busy, &busy[1]); }
    { busy[2].renew = renew5; pthread_t id; pthread_create(&id, NULL, stay_busy, &busy[2]); }
    for (size_t seen = made, goal = seen + 320; made < goal;) usleep(200);
    on_thread(3, step7);
    return 0;
}
