/* A status other than 0 means that valid use hangs, in mallinfo.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile b[3];
static void broken(void) { fputs("valid use hangs, in mallinfo\n", stderr); _exit(1); }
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
    if (child == 0) { alarm(3); memset(w, 0, sizeof w); job(); exit(0); }
    if (child > 0 && waitpid(child, &status, 0) == child && status) broken();
}

static void step1(void) {
    b[1] = operator new(0, std::align_val_t(128), std::nothrow);
}
static void step4(void) {
    mallinfo();
}
static void child2(void) {
    free(b[2]);
    b[2] = NULL;
    on_thread(1, step4);
}
int main(void) {
    alarm(3);
    free(b[0]);
    b[0] = NULL;
    on_thread(1, step1);
    alarm(3);
    in_child(child2);
    return 0;
}
