/* An allocator that gives the search nothing to find: each block has pages of its own between
   guards, its slack is checked, a freed block is unmapped for good, and every free is checked.

   The variable `weakness` plants one. It applies only to sizes from `low` to `high`, and only once
   `history` holds: see has_history(). */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define ARENA_BYTES ((size_t)1 << 42)
#define MOST_BLOCKS (1u << 20)

struct block {
    char *start, *end; /* the end is that of its checked slack */
    size_t size, freed_at;
    bool is_live, was_resized, is_aligned;
    pthread_t owner;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block blocks[MOST_BLOCKS]; /* in address order */
static size_t block_count, live_count, free_count;
static bool has_refused;
static char *top, *limit, *list;
static struct block *cached;
static const char *weakness, *history;
static size_t low, high, many, word;
static uintptr_t secret;
static pid_t first_process;

static const char *text(const char *name, const char *usual) {
    return getenv(name) ? getenv(name) : usual;
}
static size_t round_up(size_t value, size_t unit) { return (value + unit - 1) & -unit; }

static bool has_history(const struct block *block) {
    if (!strcmp(history, "frees")) return free_count >= many;
    if (!strcmp(history, "live")) return live_count >= many;
    if (!strcmp(history, "every")) return free_count % many == many - 1;
    if (!strcmp(history, "since")) return block->freed_at && free_count - block->freed_at >= many;
    if (!strcmp(history, "resized")) return block->was_resized;
    if (!strcmp(history, "aligned")) return block->is_aligned;
    if (!strcmp(history, "thread")) return !pthread_equal(block->owner, pthread_self());
    if (!strcmp(history, "forked")) return getpid() != first_process;
    return !strcmp(history, "refused") ? has_refused : true;
}

static bool is_weak(const char *name, const struct block *block) {
    return block->size >= low && block->size <= high && !strcmp(weakness, name) &&
           has_history(block);
}

__attribute__((constructor)) static void start(void) {
    if (weakness) return;
    weakness = text("weakness", ""), history = text("history", "");
    low = strtoul(text("low", "0"), NULL, 10), high = strtoul(text("high", "-1"), NULL, 10);
    many = strtoul(text("many", "1"), NULL, 10), word = strtoul(text("word", "0"), NULL, 10);
    memcpy(&secret, (void *)getauxval(AT_RANDOM), sizeof secret);
    first_process = getpid();
    top = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    limit = top + ARENA_BYTES;
}

static char canary(const char *place) {
    return (char)(((uintptr_t)place ^ secret) * 0x9e3779b97f4a7c15u >> 56 | 0x80);
}

static struct block *containing(const char *pointer) {
    size_t first = 0, last = block_count;
    while (last - first > 1)
        *(blocks[(first + last) / 2].start <= pointer ? &first : &last) = (first + last) / 2;
    return block_count && pointer >= blocks[first].start && pointer < blocks[first].end
               ? &blocks[first]
               : NULL;
}

static uintptr_t *link_in(char *pointer) { return (uintptr_t *)pointer + word; }
static uintptr_t mask(void) { return strcmp(weakness, "masked-link") ? 0 : secret; }

static char *hand_out(struct block *block, size_t size) {
    block->size = size;
    block->is_live = true;
    block->owner = pthread_self();
    for (char *place = block->start + size; place < block->end; place++) *place = canary(place);
    live_count++;
    return block->start;
}

static char *recycle(size_t size) {
    if (size < low || size > high) return NULL;
    struct block *block = list ? containing(list) : cached;
    if (list && !block) return list;
    if (!block || block->start + size >= block->end) return NULL;
    if (list) list = (char *)(*link_in(list) ^ mask());
    cached = NULL;
    memset(block->start, 0, strcmp(weakness, "stale-data") && size < 16 * PAGE ? size : 0);
    return hand_out(block, size);
}

static char *carve(size_t size, size_t alignment) {
    struct block block = {.size = size, .is_aligned = alignment > 16};
    size_t bytes = round_up(size + 1, PAGE);
    block.start =
        (char *)round_up((uintptr_t)top + (is_weak("no-guard", &block) ? 0 : PAGE), alignment);
    block.end = block.start + bytes;
    if (size > ARENA_BYTES / 16 || block.end > limit || block_count == MOST_BLOCKS ||
        mprotect(block.start, bytes, PROT_READ | PROT_WRITE) != 0) {
        has_refused = true;
        errno = ENOMEM;
        return NULL;
    }
    top = block.end;
    blocks[block_count] = block;
    return hand_out(&blocks[block_count++], size);
}

static void *allocate(size_t size, size_t alignment) {
    pthread_mutex_lock(&lock);
    start();
    char *pointer = alignment > PAGE ? NULL : recycle(size);
    if (!pointer) pointer = carve(size, alignment);
    pthread_mutex_unlock(&lock);
    return pointer;
}

static void retire(struct block *block) {
    size_t bytes = (size_t)(block->end - block->start);
    if (is_weak("reuse", block) || is_weak("stale-data", block)) {
        if (!is_weak("stale-data", block)) madvise(block->start, bytes, MADV_DONTNEED);
        cached = block;
    } else if (is_weak("link", block) || is_weak("masked-link", block) ||
               is_weak("listed-twice", block)) {
        madvise(block->start, bytes, MADV_DONTNEED);
        *link_in(block->start) = (uintptr_t)list ^ mask();
        list = block->start;
    } else if (!is_weak("readable", block)) {
        mmap(block->start, bytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    }
}

static void release(char *pointer) {
    struct block *block = containing(pointer);
    if (!block) abort();
    if (!block->is_live && is_weak("double-free", block)) return;
    if (!block->is_live && is_weak("listed-twice", block)) return retire(block);
    if (!block->is_live || (pointer != block->start && !is_weak("interior-free", block))) abort();
    if (!is_weak("unchecked-slack", block)) {
        for (char *place = block->start + block->size; place < block->end; place++) {
            if (*place != canary(place)) abort();
        }
    }
    retire(block);
    block->is_live = false;
    block->freed_at = ++free_count;
    live_count--;
}

void *malloc(size_t size) { return allocate(size, 16); }

void free(void *pointer) {
    if (!pointer) return;
    pthread_mutex_lock(&lock);
    release(pointer);
    pthread_mutex_unlock(&lock);
}

size_t malloc_usable_size(void *pointer) {
    struct block *block = containing(pointer);
    if (pointer && (!block || !block->is_live || block->start != pointer)) abort();
    return pointer ? block->size : 0;
}

void *calloc(size_t count, size_t size) {
    char *pointer = malloc(__builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size);
    return pointer && !strcmp(weakness, "stale-data") ? memset(pointer, 0, size) : pointer;
}

void *realloc(void *old, size_t size) {
    size_t old_size = malloc_usable_size(old);
    if (old && size > old_size && is_weak("grows-in-place", containing(old))) return old;
    char *pointer = malloc(size);
    if (!pointer || !old) return pointer;
    memcpy(pointer, old, old_size < size ? old_size : size);
    if (containing(pointer)) containing(pointer)->was_resized = true;
    free(old);
    return pointer;
}

int posix_memalign(void **pointer, size_t alignment, size_t size) {
    void *block = allocate(size, alignment);
    if (block) *pointer = block;
    return block ? 0 : ENOMEM;
}
