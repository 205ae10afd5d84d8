/* Tells the allocator's memory from the replayer's own, and follows it through a process. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>

#include "replayer.h"

/* What a sleeping worker has touched of its stack. The program's stacks count as outside. */
#define WORKER_PAGES 2

enum { OWN = RUNTIME_COUNT, ALLOCATORS, OWNERS };

static const char *const runtimes[] = RUNTIMES;
static int64_t anonymous_of[OWNERS], files_of[OWNERS];
static unsigned runtimes_needed;
static struct usage usage;
static int64_t highest, calls_at_sample;
static char text[4096];

/* A file's name may go on after the library's: libstdc++.so.6.0.30. */
static int owner_of(const char *path) {
    const char *name = basename(path);
    for (int i = 0; i < RUNTIME_COUNT; i++)
        if (strncmp(name, runtimes[i], strlen(runtimes[i])) == 0) return i;
    bool is_system = !strcmp(name, "libc.so.6") || !strncmp(name, "ld-linux", 8);
    return is_system || !*path || !strcmp(path, "[stack]") || !strcmp(path, "[vdso]") ? OWN : ALLOCATORS;
}

static void note_needs(const struct link_map *library) {
    ElfW(Addr) names = 0;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
    if (names < library->l_addr) names += library->l_addr;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        int owner = entry->d_tag == DT_NEEDED ? owner_of((char *)names + entry->d_un.d_val) : OWN;
        /* libstdc++, the last, needs the other two. */
        if (owner < OWN) runtimes_needed |= owner == OWN - 1 ? (1u << OWN) - 1 : 1u << owner;
    }
}

static void weigh_line(const char *line) {
    static int owner;
    unsigned long start, end;
    int path_at;
    long kib;
    if (sscanf(line, "%lx-%lx %*s %*s %*s %*s %n", &start, &end, &path_at) == 2) {
        extern const char __ehdr_start[], _end[];
        bool is_program = start < (uintptr_t)_end && end > (uintptr_t)__ehdr_start;
        owner = is_program ? OWN : line[path_at] ? owner_of(line + path_at) : ALLOCATORS;
    } else if (sscanf(line, "Rss: %ld", &kib) == 1) {
        files_of[owner] += kib * 1024;
    } else if (sscanf(line, "Anonymous: %ld", &kib) == 1) {
        files_of[owner] -= kib * 1024;
        anonymous_of[owner] += kib * 1024;
    }
}

/* Before any fork, as a child starts with none of its files' pages mapped. */
void weigh_libraries(void) {
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
        if (strchr(library->l_name, '/') && owner_of(library->l_name) == ALLOCATORS) note_needs(library);
    int fd = open("/proc/self/smaps", O_RDONLY | O_CLOEXEC);
    if (fd < 0) fail("/proc/self/smaps does not open, so memory cannot be measured");
    size_t kept = 0;
    for (ssize_t count; (count = read(fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + count;
        for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
            *stop = 0;
            weigh_line(line);
        }
        memmove(text, line, kept = (size_t)(end - line));
    }
    close(fd);
}

/* The allocator answers for its library, and for those that it alone brings to this program. */
static int64_t heap_bytes(struct resident now) {
    int64_t bytes = now.anonymous + MOST(now.shared - (int64_t)sizeof *figures, 0);
    bytes += files_of[ALLOCATORS] - anonymous_of[OWN] - decoder_bytes();
    for (int i = 0; i < RUNTIME_COUNT; i++)
        bytes += (runtimes_needed & ~process.runtimes) >> i & 1 ? files_of[i] : -anonymous_of[i];
    return MOST(bytes - process.workers_running * WORKER_PAGES * getpagesize(), 0);
}

static struct point fuller(struct point a, struct point b) { return a.heap > b.heap ? a : b; }

/* A run of any length is kept in a bounded number of points, and no peak is lost. */
static void add_point(struct point point) {
    if (usage.samples++ % usage.samples_a_point) {
        usage.timeline[usage.points - 1] = fuller(usage.timeline[usage.points - 1], point);
        return;
    }
    if (usage.points == MOST_POINTS) {
        for (unsigned i = 0; i < MOST_POINTS / 2; i++)
            usage.timeline[i] = fuller(usage.timeline[2 * i], usage.timeline[2 * i + 1]);
        usage.points /= 2;
        usage.samples_a_point *= 2;
    }
    usage.timeline[usage.points++] = point;
}

void start_sampling(void) {
    usage = (struct usage){.samples_a_point = 1};
    calls_at_sample = 0;
    highest = only_checking ? 0 : resident_now(text).highest;
}

void sample_memory(void) {
    if (only_checking) return;
    struct resident now = resident_now(text);
    int64_t heap = heap_bytes(now), calls = process.calls - calls_at_sample;
    /* The kernel's high-water mark shows a peak between two samples, such as realloc's copy. */
    int64_t passed = now.highest > highest ? now.highest - now.anonymous - now.files - now.shared : 0;
    highest = now.highest;
    usage.heap_peak = MOST(usage.heap_peak, heap + passed);
    usage.peak = MOST(usage.peak, heap + passed + process.outside);
    figures->live_sum += (double)LEAST(process.live, heap) * (double)calls;
    figures->heap_sum += (double)heap * (double)calls;
    calls_at_sample = process.calls;
    add_point((struct point){process.calls, process.live, heap});
}

void finish_sampling(void) {
    sample_memory();
    figures->calls += process.calls;
    figures->ideal_peak = MOST(figures->ideal_peak, process.ideal_peak);
    figures->heap_peak = MOST(figures->heap_peak, usage.heap_peak);
    figures->peak = MOST(figures->peak, usage.peak);
    /* Chosen by the trace alone, so that every allocator's timeline is of the same process. */
    if (process.ideal_peak == figures->ideal_peak) figures->largest = usage;
}
