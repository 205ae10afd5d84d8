/* What the trace tools ask of the kernel. Nothing here allocates or is a cancellation point. */
#ifndef HEAPTRIAL_TRACE_SYSTEM_H
#define HEAPTRIAL_TRACE_SYSTEM_H

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_fetch_add(place, value, __ATOMIC_SEQ_CST)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns false if the time, which is under a second, ran out. */
static inline bool sleep_while(uint32_t *word, uint32_t value, long most_ms) {
    struct timespec most = {0, most_ms * 1000000};
    syscall(SYS_futex, word, FUTEX_WAIT, value, most_ms ? &most : NULL);
    return LOAD(word) != value;
}

static inline void wake(uint32_t *word) { syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX); }

/* In bytes. All are zero where there is no /proc. */
struct resident {
    int64_t anonymous, files, shared, highest;
};

static inline int64_t field_bytes(const char *text, const char *name) {
    const char *field = strstr(text, name);
    return field ? strtoll(field + strlen(name), NULL, 10) * 1024 : 0;
}

/* `text` is the caller's, as a program's threads may have little stack. */
static inline struct resident resident_now(char text[static 4096]) {
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    long length = syscall(SYS_read, fd, text, 4095);
    syscall(SYS_close, fd);
    text[MOST(length, 0)] = 0;
    return (struct resident){field_bytes(text, "\nRssAnon:"), field_bytes(text, "\nRssFile:"),
                             field_bytes(text, "\nRssShmem:"), field_bytes(text, "\nVmHWM:")};
}

#endif
