/* A status other than 0 means that valid use ends the process, in an allocator's call, in 4 threads at once.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *volatile b[15]; /* the blocks */
static __thread size_t own; /* the first of this thread's */
static size_t asked[15], usable[15];
static void broken(void) {
    fputs("valid use ends the process, in an allocator's call, in 4 threads at once\n", stderr), _exit(1);
}
static void keep(size_t k, size_t size) { /* the program may use this much of b[k] */
    usable[k] = size;
}
static void (*contended)(void);
static pthread_barrier_t all;
static long thread_ids[64];
static void *take_part(void *number) {
    own = (size_t)number * 3, thread_ids[(size_t)number] = syscall(SYS_gettid);
    pthread_barrier_wait(&all), contended(), pthread_barrier_wait(&all);
    return NULL;
}
static void contend(void (*job)(void), size_t threads, int detaches) { /* all of them at once */
    pthread_t id[64];
    contended = job, pthread_barrier_init(&all, NULL, threads + 1);
    for (size_t t = 1; t <= threads; t++)
        if (pthread_create(&id[t], NULL, take_part, (void *)t) || (detaches && pthread_detach(id[t]))) _exit(0);
    pthread_barrier_wait(&all), pthread_barrier_wait(&all);
    for (size_t t = 1; t <= threads; t++)
        if (!detaches) pthread_join(id[t], NULL);
        else while (!syscall(SYS_tgkill, getpid(), thread_ids[t], 0)) usleep(20);
}
static void body0(void) {
    for (size_t i = 0; i < 3; i++) {
        b[own + i] = malloc(70662);
        keep(own + i, asked[own + i] = 70662);
    }
    usable[own + 0] = malloc_usable_size(b[own + 0]); keep(own + 0, usable[own + 0]);
}
int main(void) {
    contend(body0, 4, 0);
    return 0;
}
