/* A status other than 0 means that valid use ends the process, in aligned new.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <new>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static void *volatile b[5];
static size_t n[5];
static int code;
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
    for (size_t i = 0; i < 5; i++) {
        try { code = 0, b[i] = operator new(i * 8, std::align_val_t(16)); } catch (std::bad_alloc &) { code = 1, b[i] = NULL; }
        n[i] = i * 8;
    }
}
int main(void) {
    for (size_t round = 0; round < 252; round++) {
        on_thread(2, step1);
        for (size_t i = 0; i < 5; i++) {
            operator delete(b[i], n[i], std::align_val_t(16));
            b[i] = NULL;
            n[i] = 0;
        }
    }
    return 0;
}
