/* A status other than 0 means that valid use ends the process, in a thread's exit.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static void *volatile b[3];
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
static void leave(int t) { /* the thread returns, and goes on in a key's destructor */
    static pthread_key_t key, has_key;
    if (!has_key++) pthread_key_create(&key, take_turns);
    if (!w[t].left) pthread_setspecific(key, &w[t]), w[t].left = 1;
}

static void step0(void) {
    leave(1);
}
static void step1(void) {
    b[0] = malloc(16);
}
static void step3(void) {
    b[1] = malloc(16);
}
static void step4(void) {
    b[2] = malloc(16);
}
int main(void) {
    on_thread(1, step0);
    on_thread(1, step1);
    on_thread(1, NULL);
    on_thread(2, step3);
    on_thread(1, step4);
    on_thread(2, NULL);
    return 0;
}
