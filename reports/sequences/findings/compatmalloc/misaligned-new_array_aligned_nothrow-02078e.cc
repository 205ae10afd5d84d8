/* A status other than 0 means that aligned nothrow new[] returns a block that is not aligned as promised.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <new>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1];
static size_t n[1];
static void broken(void) { fputs("aligned nothrow new[] returns a block that is not aligned as promised\n", stderr); _exit(1); }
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

static void step1(void) {
    b[0] = operator new[](23873384, std::align_val_t(32768), std::nothrow);
    if ((uintptr_t)b[0] % 32768) broken();
    n[0] = 23873384;
    fill(b[0], n[0], 0);
}
int main(void) {
    on_thread(2, step1);
    return 0;
}
