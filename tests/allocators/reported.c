/* A correct allocator over glibc's, with the bugs that the variable BUGS names. Each imitates one
   that a real allocator has shipped. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE (4 * KIB)
#define MAPPED_FROM (16 * MIB)

#define BUGS(X) \
    X(size_equals_alignment)  /* mimalloc #700 */ \
    X(thread_data_leaks)      /* mimalloc #748 */ \
    X(remote_free_of_empty)   /* mimalloc #209 */ \
    X(recycled_not_zeroed)    /* mimalloc #816 */ \
    X(first_aligned_spins)    /* mimalloc #1267 */ \
    X(copies_past_mapping)    /* snmalloc #175 */ \
    X(large_rounded_down)     /* snmalloc #178 */ \
    X(aligned_usable_too_big) /* rpmalloc #64 */ \
    X(growth_loses_tail)      /* rpmalloc #112 */ \
    X(class_lock_at_fork)     /* gperftools #499 */ \
    X(second_fork_hangs)      /* gperftools #771 */ \
    X(child_exit_hangs)       /* gperftools #1109 */ \
    X(fork_handler_frees)     /* CEF #1791 */ \
    X(free_count_wraps)       /* hardened_malloc fbc85d5 */ \
    X(sized_free_after_shrink) /* hardened_malloc b90f650 */ \
    X(aligned_size_wraps)     /* glibc, CVE-2018-6485 */ \
    X(mapped_errno)           /* hardened_malloc d3152b8 */

#define AS_BUG(name) name,
#define AS_NAME(name) #name,
enum bug { BUGS(AS_BUG) BUG_COUNT };

void *__libc_memalign(size_t, size_t), __libc_free(void *);

struct header {
    size_t size, lead, mapped;
    pid_t owner;
    bool was_shrunk;
};

static pthread_mutex_t class_lock = PTHREAD_MUTEX_INITIALIZER,
                       fork_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread pid_t thread_id __attribute__((tls_model("initial-exec")));
static __thread bool is_forking __attribute__((tls_model("initial-exec")));
static bool is_child, has_thread_in_child;
static void *_Atomic recycled;

static bool has(enum bug bug) {
    static const char *const names[] = {BUGS(AS_NAME)};
    static uint32_t chosen;
    if (!chosen) {
        uint32_t found = 1u << BUG_COUNT;
        const char *list = getenv("BUGS");
        for (int i = 0; list && i < BUG_COUNT; i++) found |= (strstr(list, names[i]) != NULL) << i;
        chosen = found;
    }
    return chosen >> bug & 1;
}

static struct header *header_of(void *block) { return (struct header *)block - 1; }
static size_t in_pages(size_t size) { return (size + PAGE - 1) & -PAGE; }
static size_t power_above(size_t size) { return (size_t)1 << (64 - __builtin_clzll(size - 1)); }

static void *no_memory(void) {
    errno = ENOMEM;
    return NULL;
}

static void before_fork(void) {
    pthread_mutex_lock(&fork_lock);
    is_forking = true;
}

static void in_parent(void) {
    is_forking = false;
    pthread_mutex_unlock(&fork_lock);
}

static void in_child(void) {
    is_child = true;
    is_forking = false;
    if (!has(second_fork_hangs)) pthread_mutex_unlock(&fork_lock);
}

/* Handlers that the program registers later are inside the lock only if ours come last. */
static void register_handlers(void) {
    static bool is_registered;
    if (is_registered) return;
    is_registered = true;
    pthread_atfork(before_fork, in_parent, in_child);
}

__attribute__((constructor)) static void start(void) {
    if (!has(fork_handler_frees)) register_handlers();
}

__attribute__((destructor)) static void finish(void) {
    while (has(child_exit_hangs) && has_thread_in_child) pause();
}

static void meet_thread(void) {
    if (has(fork_handler_frees) && is_forking) pthread_mutex_lock(&fork_lock);
    if (thread_id) return;
    thread_id = gettid();
    has_thread_in_child |= is_child;
    if (thread_id != getpid()) register_handlers();
    if (has(thread_data_leaks)) memset(__libc_memalign(16, 3000), 0, 3000);
}

/* Followed by inaccessible pages, up to the next power of two. */
static char *map_block(size_t size, size_t *mapped) {
    *mapped = PAGE + power_above(size) + PAGE;
    char *base = mmap(NULL, *mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) return NULL;
    if (has(large_rounded_down) && size - power_above(size) / 2 < PAGE) size &= -PAGE;
    if (mprotect(base, PAGE + in_pages(size), PROT_READ | PROT_WRITE) == 0) return base;
    munmap(base, *mapped);
    return NULL;
}

static void *allocate(size_t size, size_t alignment) {
    for (volatile bool spins =
             has(first_aligned_spins) && !thread_id && alignment == 32 && size >= MIB;
         spins;)
        continue;
    meet_thread();
    if (has(aligned_size_wraps) && alignment > 16 && size > -alignment) size = 0;
    if (size > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX / 2) return no_memory();
    size_t lead = alignment > sizeof(struct header) ? alignment : sizeof(struct header), mapped = 0;
    if (has(size_equals_alignment) && size == alignment && size >= 256 && size <= KIB)
        alignment = 16;
    const bool locks = has(class_lock_at_fork) && size > KIB && size <= 32 * KIB;
    if (locks) pthread_mutex_lock(&class_lock);
    char *base = size >= MAPPED_FROM && alignment <= PAGE ? map_block(size, &mapped)
                                                          : __libc_memalign(alignment, lead + size);
    if (locks) pthread_mutex_unlock(&class_lock);
    if (!base) return no_memory();
    if (mapped) lead = PAGE;
    *header_of(base + lead) = (struct header){size, lead, mapped, thread_id, false};
    return base + lead;
}

static void release(void *block) {
    const struct header header = *header_of(block);
    if (header.mapped) munmap((char *)block - header.lead, header.mapped);
    else __libc_free((char *)block - header.lead);
}

void *malloc(size_t size) { return allocate(size, 16); }

void free(void *block) {
    static __thread uint16_t small_frees __attribute__((tls_model("initial-exec")));
    if (!block) return;
    const struct header header = *header_of(block);
    const int error = has(mapped_errno) && header.mapped ? ENOMEM : errno;
    meet_thread();
    if (has(remote_free_of_empty) && !header.size && header.owner != thread_id) abort();
    if (has(free_count_wraps) && header.size <= 16 && ++small_frees == 0) abort();
    if (has(recycled_not_zeroed) && header.size >= 256 * KIB && !header.mapped) {
        block = __atomic_exchange_n(&recycled, block, __ATOMIC_SEQ_CST);
    }
    if (block) release(block);
    errno = error;
}

void free_sized(void *block, size_t size) {
    if (has(sized_free_after_shrink) && block && header_of(block)->was_shrunk && size > 128 * KIB)
        abort();
    free(block);
}

void *calloc(size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return no_memory();
    void *block = has(recycled_not_zeroed) && size >= 256 * KIB
                      ? __atomic_exchange_n(&recycled, NULL, __ATOMIC_SEQ_CST)
                      : NULL;
    if (block && in_pages(header_of(block)->size) == in_pages(size) &&
        header_of(block)->size >= size)
        return block;
    if (block) release(block);
    block = malloc(size);
    return block && !header_of(block)->mapped ? memset(block, 0, size) : block;
}

void *realloc(void *block, size_t size) {
    if (!block) return malloc(size);
    if (!size) return free(block), NULL;
    struct header *header = header_of(block);
    if (size <= header->size && size > header->size / 2) {
        header->was_shrunk |= in_pages(size) < in_pages(header->size);
        header->size = size;
        return block;
    }
    size_t kept = header->size;
    if (has(copies_past_mapping) && header->mapped) kept = power_above(kept);
    if (has(growth_loses_tail) && kept > 64 * KIB && kept < 2 * MIB && size > kept)
        kept &= -(64 * KIB);
    void *moved = malloc(size);
    if (!moved) return NULL;
    memcpy(moved, block, kept < size ? kept : size);
    free(block);
    return moved;
}

size_t malloc_usable_size(void *block) {
    if (!block) return 0;
    const struct header *header = header_of(block);
    const bool is_aligned = !header->mapped && header->lead > sizeof *header;
    return header->size +
           (has(aligned_usable_too_big) && is_aligned ? header->lead - sizeof *header : 0);
}

void *memalign(size_t alignment, size_t size) {
    if (alignment & (alignment - 1)) return errno = EINVAL, NULL;
    return allocate(size, alignment < 16 ? 16 : alignment);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
    void *block = memalign(alignment, size);
    if (block) *out = block;
    return block ? 0 : ENOMEM;
}

void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
void *valloc(size_t size) { return memalign(PAGE, size); }
void *pvalloc(size_t size) { return size > PTRDIFF_MAX ? no_memory() : valloc(in_pages(size)); }
