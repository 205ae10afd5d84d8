/* A status other than 0 means that valid use ends the process, in free.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
static void *volatile b[381];
static size_t n[381];
static size_t usable[381];
static void *volatile p;
static size_t kept;
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 256 || at + 256 >= size ? at + 1 : far + 256 < size ? far : size - 256;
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
static void handler1(void) { free(p = malloc(2048)); }
static void step2(void) { for (size_t i = 0; i < 103; i++) { b[i] = valloc(1860); usable[i] = n[i] = 1860; fill(b[i], usable[i], i); } }
static void step4(void) { kept = n[34] < SIZE_MAX ? n[34] : SIZE_MAX; fill(b[34], kept, 34); p = reallocarray(b[34], 8388608, 0x20000000000ul); if (p) { b[34] = p; usable[34] = n[34] = SIZE_MAX; } fill(b[34], usable[34], 34); }
static void step6(void) { for (size_t i = 0; i < 101; i++) { usable[103 + i] = malloc_usable_size(b[103 + i]); fill(b[103 + i], usable[103 + i], 103 + i); } }
static void step7(void) { for (size_t i = 0; i < 101; i++) { free(b[103 + i]); b[103 + i] = NULL; usable[103 + i] = n[103 + i] = 0; } }
static void step8(void) { for (size_t i = 0; i < 85; i++) { b[204 + i] = valloc(1860); usable[204 + i] = n[204 + i] = 1860; fill(b[204 + i], usable[204 + i], 204 + i); } }
static void step9(void) { for (size_t i = 0; i < 85; i++) { usable[204 + i] = malloc_usable_size(b[204 + i]); fill(b[204 + i], usable[204 + i], 204 + i); } }
static void step10(void) { for (size_t i = 0; i < 42; i++) { kept = n[204 + i] < 1044 ? n[204 + i] : 1044; fill(b[204 + i], kept, 204 + i); p = reallocarray(b[204 + i], 1044, 1); if (p) { b[204 + i] = p; usable[204 + i] = n[204 + i] = 1044; } fill(b[204 + i], usable[204 + i], 204 + i); } }
static void step11(void) { kept = n[204] < 2024 ? n[204] : 2024; fill(b[204], kept, 204); p = realloc(b[204], 2024); if (p) { b[204] = p; usable[204] = n[204] = 2024; } fill(b[204], usable[204], 204); }
static void step16(void) { for (size_t i = 0; i < 92; i++) { b[289 + i] = aligned_alloc(32, 288); usable[289 + i] = n[289 + i] = 288; fill(b[289 + i], usable[289 + i], 289 + i); } }
static void step17(void) { for (size_t i = 0; i < 92; i++) { usable[289 + i] = malloc_usable_size(b[289 + i]); fill(b[289 + i], usable[289 + i], 289 + i); } }
static void step19(void) { for (size_t i = 0; i < 92; i++) { usable[289 + i] = malloc_usable_size(b[289 + i]); fill(b[289 + i], usable[289 + i], 289 + i); } }
static void step20(void) { for (size_t i = 0; i < 92; i++) { free(b[289 + i]); b[289 + i] = NULL; usable[289 + i] = n[289 + i] = 0; } }
static void step22(void) { kept = n[0] < 1868 ? n[0] : 1868; fill(b[0], kept, 0); p = realloc(b[0], 1868); if (p) { b[0] = p; usable[0] = n[0] = 1868; } fill(b[0], usable[0], 0); }
static void step23(void) { for (size_t i = 0; i < 85; i++) { free(b[204 + i]); b[204 + i] = NULL; usable[204 + i] = n[204 + i] = 0; } }
static void step25(void) { for (size_t i = 0; i < 103; i++) { free(b[i]); b[i] = NULL; usable[i] = n[i] = 0; } }
int main(void) {
    pthread_atfork(handler1, handler1, handler1);
    on_thread(3, step2);
    for (size_t i = 0; i < 103; i++) { usable[i] = malloc_usable_size(b[i]); fill(b[i], usable[i], i); }
    on_thread(1, step4);
    for (size_t i = 0; i < 101; i++) { b[103 + i] = pvalloc(2194); usable[103 + i] = n[103 + i] = (2194 + getpagesize() - 1) & -(size_t)getpagesize(); fill(b[103 + i], usable[103 + i], 103 + i); }
    on_thread(2, step6);
    on_thread(3, step7);
    on_thread(1, step8);
    on_thread(1, step9);
    on_thread(2, step10);
    on_thread(1, step11);
    for (size_t i = 0; i < 85; i++) { usable[204 + i] = malloc_usable_size(b[204 + i]); fill(b[204 + i], usable[204 + i], 204 + i); }
    kept = n[257] < 0 ? n[257] : 0; fill(b[257], kept, 257); p = realloc(b[257], 0); b[257] = p; usable[257] = n[257] = 0; fill(b[257], usable[257], 257);
    for (size_t i = 0; i < 85; i++) { usable[204 + i] = malloc_usable_size(b[204 + i]); fill(b[204 + i], usable[204 + i], 204 + i); }
    for (size_t round = 0; round < 13; round++) {
        on_thread(3, step16);
        on_thread(2, step17);
        for (size_t i = 0; i < 23; i++) { kept = n[289 + i] < 1792 ? n[289 + i] : 1792; fill(b[289 + i], kept, 289 + i); p = reallocarray(b[289 + i], 1792, 1); if (p) { b[289 + i] = p; usable[289 + i] = n[289 + i] = 1792; } fill(b[289 + i], usable[289 + i], 289 + i); }
        on_thread(1, step19);
        on_thread(1, step20);
    }
    on_thread(2, step22);
    on_thread(2, step23);
    for (size_t i = 0; i < 101; i++) { free(b[103 + i]); b[103 + i] = NULL; usable[103 + i] = n[103 + i] = 0; }
    on_thread(3, step25);
    return 0;
}
