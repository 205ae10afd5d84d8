/* A status other than 0 means that memalign returns a block that is not aligned as promised.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[5254]; /* the blocks */
static size_t asked[5254], usable[5254];
static void broken(void) {
    fputs("memalign returns a block that is not aligned as promised\n", stderr), _exit(1);
}
static size_t next(size_t at, size_t size) { /* the bytes of a block that are used */
    size_t far = at + at / 4 + 1;
    if (at < 1048576 || at + 1048576 >= size) return at + 1;
    return far + 1048576 < size ? far : size - 1048576;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
static void keep(size_t k, size_t size) { /* the program may use this much of b[k] */
    usable[k] = size;
    fill(b[k], size, k);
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
    if (!w[t].runs && job && pthread_create(&w[t].id, NULL, work, &w[t])) _exit(0);
    if (!w[t].runs && !job) return;
    w[t].job = job, w[t].runs = job != NULL, sem_post(&w[t].go);
    if (job) sem_wait(&w[t].done); else pthread_join(w[t].id, NULL);
}
static void line1(void) {
    for (size_t i = 0; i < 5254; i++) {
        b[i] = memalign(64, 2 + i);
        if (2 + i >= 1 && (uintptr_t)b[i] % 64) broken();
        keep(i, asked[i] = 2 + i);
    }
}
int main(void) {
    on_thread(2, line1);
    return 0;
}
