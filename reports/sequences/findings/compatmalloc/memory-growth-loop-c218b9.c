/* A status other than 0 means that memory grows without bound, although every block is freed.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile b[256];
static void *volatile p;
static void broken(void) { fputs("memory grows without bound, although every block is freed\n", stderr); _exit(1); }
static size_t resident(void) {
    char text[512] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    if (read(fd, text, sizeof text - 1) < 0 || close(fd)) _exit(0);
    return strtoull(strstr(text, "Rss:") + 4, NULL, 10) * 1024;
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

static void step2(void) {
    for (size_t i = 0; i < 256; i++) {
        free(b[i]);
        b[i] = NULL;
    }
}
int main(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (size_t window = 0, before = 0; window < 6; window++) {
        for (size_t round = 0; round < 455; round++) {
            for (size_t i = 0; i < 256; i++) b[i] = memalign(256, 0);
            on_thread(1, step2);
            on_thread(1, NULL);
        }
        for (int i = 0; i < 96; i++) free(p = malloc(4 << 20)); /* empties a quarantine */
        if (window && resident() < before + 4202415) exit(0);
        before = resident();
    }
    broken();
    return 0;
}
