/* What the kernel says of a process and of its own limits. Nothing here allocates. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "inside.h"

#define SPARE_MAPPINGS 256

struct text {
    char bytes[512];
};

/* The start of a file; empty if it cannot be read. */
__attribute__((format(printf, 1, 2))) static struct text read_text(const char *format, ...) {
    char path[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct text text = {""};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, text.bytes, sizeof text.bytes - 1) < 0) text.bytes[0] = 0;
    if (fd >= 0) close(fd);
    return text;
}

struct footprint footprint_of(pid_t pid) {
    struct text text = read_text("/proc/%d/statm", pid);
    char *rest;
    const size_t page = (size_t)getpagesize(), mapped = strtoull(text.bytes, &rest, 10);
    return (struct footprint){strtoull(rest, NULL, 10) * page, mapped * page};
}

/* From the page tables: the kernel's running counters lag behind by many pages. */
size_t exactly_resident(void) {
    struct text text = read_text("/proc/self/smaps_rollup");
    const char *field = strstr(text.bytes, "Rss:");
    return field ? strtoull(field + strlen("Rss:"), NULL, 10) * KIB
                 : footprint_of(getpid()).resident;
}

static void add_thread(struct activity *activity, pid_t pid, const char *thread) {
    struct text text = read_text("/proc/%d/task/%s/stat", pid, thread);
    const char *after_name = strrchr(text.bytes, ')');
    const char state = after_name ? after_name[2] : 'R';
    activity->threads++;
    activity->is_awake |= state != 'S';
    activity->is_in_kernel_wait |= state == 'D';
    text = read_text("/proc/%d/task/%s/schedstat", pid, thread);
    char *rest;
    activity->ran_ns += strtoull(text.bytes, &rest, 10);
    activity->waited_ns += strtoull(rest, NULL, 10);
}

struct activity activity_of(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct activity activity = {.is_awake = fd < 0};
    if (fd < 0) return activity;
    _Alignas(struct dirent64) char entries[4096];
    const ssize_t length = getdents64(fd, entries, sizeof entries);
    close(fd);
    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (struct dirent64 *)(entries + at);
        if (entry->d_name[0] != '.') add_thread(&activity, pid, entry->d_name);
        at += entry->d_reclen;
    }
    return activity;
}

pid_t first_child(void) { return atoi(read_text("/proc/self/task/%d/children", getpid()).bytes); }

bool machine_would_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start != MAP_FAILED && munmap(start, bytes) == 0;
}

bool mappings_run_short(void) {
    const size_t limit = strtoull(read_text("/proc/sys/vm/max_map_count").bytes, NULL, 10);
    size_t mappings = 0;
    char chunk[4096];
    const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t length; (length = read(fd, chunk, sizeof chunk)) > 0;) {
        for (ssize_t i = 0; i < length; i++) mappings += chunk[i] == '\n';
    }
    close(fd);
    return limit && mappings + SPARE_MAPPINGS >= limit;
}

static double seconds_used(int who) {
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

double cpu_seconds(void) { return seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN); }
