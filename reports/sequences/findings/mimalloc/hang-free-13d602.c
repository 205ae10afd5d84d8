/* A status other than 0 means that valid use hangs, in free.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile b[3];
static size_t n[3];
static void broken(void) { fputs("valid use hangs, in free\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 64 || at + 64 >= size ? at + 1 : far + 64 < size ? far : size - 64;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
static void in_child(void (*job)(void)) {
    int status = 0, child = fork();
    if (child == 0) { alarm(3); job(); exit(0); }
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

static void *renew2(void *old, size_t turn) { free(old); return malloc(67108872); }
static void *renew3(void *old, size_t turn) { free(old); return malloc(67108881 + turn % 2 * 16); }
static void child5(void) {
    b[1] = malloc(67108872);
    n[1] = 67108872;
    fill(b[1], n[1], 1);
    free(b[1]);
    b[1] = NULL;
    n[1] = 0;
    for (size_t i = 0; i < 2; i++) {
        b[1 + i] = malloc(67108881 + i * 16);
        n[1 + i] = 67108881 + i * 16;
        fill(b[1 + i], n[1 + i], 1 + i);
    }
}
int main(void) {
    alarm(3);
    b[0] = malloc(67108873);
    n[0] = 67108873;
    fill(b[0], n[0], 0);
    { busy[0].renew = renew2, busy[0].spawns = 1; pthread_t id; pthread_create(&id, NULL, stay_busy, &busy[0]); }
    { busy[1].renew = renew3; pthread_t id; pthread_create(&id, NULL, stay_busy, &busy[1]); }
    for (size_t seen = made, goal = seen + 320; made < goal;) if (usleep(200), made != seen) alarm(3), seen = made;
    for (size_t i = 0; i < 96; i++) {
        alarm(3);
        in_child(child5);
    }
    return 0;
}
