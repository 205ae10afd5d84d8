/* What a C workload is written with: clocks, a seeded generator and a way to report a metric. */
#ifndef HEAPTRIAL_WORKLOAD_H
#define HEAPTRIAL_WORKLOAD_H

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static inline double wall_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* How long this thread has stood ready while other processes had the CPU. Zero if unknown. */
static inline double queued_ns(void) {
    char text[128] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (fd < 0) return 0;
    const char *second = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second ? (double)strtoull(second, NULL, 10) : 0;
}

/* Wall time less time queued for a CPU. Unlike CPU time, it counts an allocator that blocks. */
static inline double own_ns(void) {
    for (;;) {
        double queued = queued_ns(), wall = wall_ns();
        if (queued_ns() == queued) return wall - queued;
    }
}

static inline uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static inline void report_metric(const char *name, double value) {
    printf("heaptrial-metric %s %.9g\n", name, value);
}

/* From the page tables: the kernel's running counters lag behind by many pages. */
static inline double resident_kib(void) {
    char text[512] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    const char *field = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "Rss:") : NULL;
    if (!field) {
        perror("/proc/self/smaps_rollup");
        exit(1);
    }
    close(fd);
    return strtod(field + strlen("Rss:"), NULL);
}

/* Writes to a new block, as any program would. A NULL fails the workload. */
static inline char *touched(void *block) {
    if (!block) {
        fputs("the allocator returned NULL\n", stderr);
        exit(1);
    }
    *(volatile char *)block = 1;
    return (char *)block;
}

static inline size_t number_argument(int argc, char **argv, int index) {
    if (index >= argc) {
        fprintf(stderr, "%s: argument %d is missing\n", argv[0], index);
        exit(2);
    }
    return strtoull(argv[index], NULL, 10);
}

#endif
