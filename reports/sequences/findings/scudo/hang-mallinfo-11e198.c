/* A status other than 0 means that valid use hangs, in mallinfo.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile b[1];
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

static void step0(void) {
    b[0] = malloc(0x1000000000000000ul);
}
static void step2(void) {
    malloc_info(0, stderr);
}
static void child1(void) {
    on_thread(2, step2);
    mallinfo();
}
int main(void) {
    alarm(3);
    on_thread(2, step0);
    alarm(3);
    in_child(child1);
    return 0;
}
