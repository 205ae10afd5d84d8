/* A sound allocator that maps each block, with a guard page behind it, and keeps the last few
   freed ones out of reach. FLAW, in the environment, names one bug that only a refusal, a thread
   switch, a thread's exit or a wait shows. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define WAITING 4

struct mapping {
    char *start;
    size_t length, size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping waiting[WAITING];
static size_t frees;
static pthread_key_t exit_key;
static __thread __attribute__((tls_model("initial-exec"))) bool is_known, has_ended;
static const char *flaw = "";
static size_t leaked_pages;

static bool has(const char *name) { return flaw[0] == name[0] && strcmp(flaw, name) == 0; }
static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
static struct mapping *mapping_of(void *block) { return (struct mapping *)block - 1; }

static char *map(void *at, size_t length, int protection) {
    return mmap(at, length, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

static void end_thread(void *unused) {
    (void)unused;
    has_ended = true;
    if (leaked_pages) map(NULL, leaked_pages * PAGE, PROT_NONE);
}

__attribute__((constructor)) static void start(void) {
    flaw = getenv("FLAW") ?: "";
    leaked_pages = strtoul(getenv("LEAKED_PAGES") ?: "0", NULL, 10);
    pthread_atfork(take_lock, drop_lock, drop_lock);
    pthread_key_create(&exit_key, end_thread);
}

static long milliseconds_since_last_time(void) {
    static long last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long before = last;
    last = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    return before ? last - before : 0;
}

static void *no_memory(void) {
    if (has("stops")) write(STDERR_FILENO, "out of memory\n", 14);
    if (has("stops") || has("stops-silently")) abort();
    errno = ENOMEM;
    return NULL;
}

void *malloc(size_t size) {
    static bool has_given_up;
    static _Atomic size_t mallocs;
    mallocs++;
    if (has("timer") && milliseconds_since_last_time() > 1000 && mallocs > 100) abort();
    if (size >> 40 || has_given_up) return errno = ENOMEM, NULL;
    if ((leaked_pages || has("late-leak")) && !is_known) is_known = true, pthread_setspecific(exit_key, &is_known);
    const size_t usable = (size + 32 + PAGE - 1) & -PAGE;
    char *start = map(NULL, usable + PAGE, PROT_READ | PROT_WRITE);
    has_given_up = start == MAP_FAILED && has("gives-up");
    const bool is_unchecked = has("unchecked") || (has("second-unchecked") && mallocs == 2);
    if (start == MAP_FAILED && !is_unchecked) return no_memory();
    if (mprotect(start + usable, PAGE, PROT_NONE) != 0 && !has("drops-guard") && !is_unchecked) {
        munmap(start, usable + PAGE);
        return no_memory();
    }
    static char *volatile latest; /* two threads may both read what one of them wrote */
    if (has("unlocked")) latest = start, start = latest;
    *mapping_of(start + 32) = (struct mapping){start, usable + PAGE, size};
    return start + 32;
}

void free(void *block) {
    if (!block) return;
    const int error = errno;
    /* The text of strerror is freed later than any destructor could. */
    if (has("late-leak") && has_ended && memcmp(block, "Unknown", 7) == 0) map(NULL, 4 * PAGE, PROT_NONE);
    struct mapping freed = *mapping_of(block);
    const bool is_sealed = map(freed.start, freed.length, PROT_NONE) != MAP_FAILED;
    if (!is_sealed && !has("keeps-contents")) memset(block, 0, freed.size < PAGE << 9 ? freed.size : 0);
    if (is_sealed || !has("drops-quarantine")) {
        take_lock();
        const struct mapping oldest = waiting[frees % WAITING];
        waiting[frees % WAITING] = freed;
        frees++;
        drop_lock();
        freed = oldest;
    }
    if (freed.start) munmap(freed.start, freed.length);
    errno = error;
}

void *calloc(size_t count, size_t size) {
    return malloc(__builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size);
}

void *realloc(void *old, size_t size) {
    if (old && !size) return free(old), NULL;
    void *block = malloc(size);
    if (block && old) memcpy(block, old, mapping_of(old)->size < size ? mapping_of(old)->size : size);
    if (block) free(old);
    return block;
}
