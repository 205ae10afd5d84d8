/* Usage: worker KIND AMOUNT. Works for AMOUNT ms of CPU time, or on AMOUNT MiB or things. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char arena[64 << 20];
static size_t amount;

static void *churn(void *result) {
    for (struct timespec used = {0}; used.tv_sec * 1000 + used.tv_nsec / 1000000 < (long)amount;) {
        for (int i = 0; i < 1000; i++) free(memset(malloc(4000), 1, 64));
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return result;
}

static void *rest(void *result) {
    sleep(60);
    return result;
}

static void *churn_in_child(void *result) {
    if (fork() == 0) _exit(churn(NULL) != NULL);
    wait(NULL);
    return result;
}

static char *mapped(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    amount = strtoul(argv[2], NULL, 10);
    size_t bytes = amount << 20;
    pthread_t thread;
#define KIND(name) if (strcmp(argv[1], name) == 0)
    KIND("churn") churn(NULL);
    KIND("large") memset(malloc(bytes), 1, bytes);
    KIND("mapped") memset(mapped(bytes), 1, bytes);
    KIND("static") memset(arena, 1, bytes);
    KIND("daemon") if (fork() == 0 && setsid() > 0 && usleep(200000) == 0) churn(NULL);
    KIND("family") if (!pthread_create(&thread, NULL, churn_in_child, NULL)) pthread_join(thread, NULL);
    KIND("threads") {
        while (amount--) pthread_create(&thread, NULL, rest, NULL);
        rest(NULL);
    }
    KIND("lazy") {
        madvise(memset(malloc(bytes + 4096), 1, bytes) - 16, bytes, MADV_FREE);
        usleep(200000);
    }
    KIND("hold") {
        while (amount--) {
            if (!malloc(16)) return 1;
        }
    }
    return 0;
}
