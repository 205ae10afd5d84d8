/* The C entry points. A call that fails leaves no event. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>

#include "../../next_symbol.h"
#include "recorder.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);

#define NEXT(function) \
    ({ \
        static __typeof__(function) *next; \
        if (!LOAD(&next)) STORE(&next, (__typeof__(function) *)next_symbol(#function, NULL)); \
        next; \
    })

/* glibc keeps a block's size in the word before it. */
static inline bool is_large(const void *block) { return ((const size_t *)block)[-1] >= LARGE_BYTES; }

static inline void log_made(unsigned event, void *block, size_t size, size_t alignment) {
    unsigned alignment_log = alignment > 1 ? 64 - (unsigned)__builtin_clzll(alignment - 1) : 0;
    if (size >= LARGE_BYTES) log_large(event, block, size, alignment_log);
    else log_entry(event, block, size, alignment_log);
}

static inline __attribute__((always_inline)) void *make(enum event event, size_t size, size_t to) {
    bool recorded = enter();
    void *block = has_alignment(event) || event == EVENT_valloc ? __libc_memalign(to, size)
                  : event == EVENT_calloc                       ? __libc_calloc(1, size)
                  : event == EVENT_pvalloc                      ? __libc_pvalloc(size)
                                                                : __libc_malloc(size);
    if (!recorded) return block;
    if (block) log_made(event, block, size, to);
    leave();
    return block;
}

static inline __attribute__((always_inline)) void end(enum event event, void *block) {
    /* glibc itself frees NULL a few times in a thread that has ended. */
    if ((!block && this_thread.ended) || !enter()) return __libc_free(block);
    if (block && is_large(block)) stop_watching(block);
    log_entry(block ? event : EVENT_free_null, block, 0, 0);
    __libc_free(block);
    leave();
}

void *allocate(enum event event, size_t size, size_t alignment) { return make(event, size, alignment); }
void release(enum event event, void *block) { end(event, block); }

static void *resize(enum event event, void *block, size_t size) {
    if (!block) return make(EVENT_realloc_null, size, 0);
    if (!size) return release(EVENT_free, block), NULL;
    if (!enter()) return __libc_realloc(block, size);
    if (is_large(block)) stop_watching(block);
    /* Another thread may be given the old address before this call returns. */
    log_entry(NOTE_resizing, block, 0, 0);
    void *moved = __libc_realloc(block, size);
    if (moved) log_made(event, moved, size, 0);
    else log_entry(NOTE_not_resized, block, 0, 0);
    leave();
    return moved;
}

static size_t product(size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

EXPORT void *malloc(size_t size) { return make(EVENT_malloc, size, 0); }
EXPORT void *calloc(size_t count, size_t size) { return make(EVENT_calloc, product(count, size), 0); }
EXPORT void *realloc(void *block, size_t size) { return resize(EVENT_realloc, block, size); }
EXPORT void *memalign(size_t to, size_t size) { return allocate(EVENT_memalign, size, to); }
EXPORT void *aligned_alloc(size_t to, size_t size) { return allocate(EVENT_aligned_alloc, size, to); }
EXPORT void *valloc(size_t size) { return allocate(EVENT_valloc, size, (size_t)getpagesize()); }
EXPORT void *pvalloc(size_t size) { return allocate(EVENT_pvalloc, size, 0); }
EXPORT void free(void *block) { end(EVENT_free, block); }

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    return resize(EVENT_reallocarray, block, product(count, size));
}

EXPORT int posix_memalign(void **out, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || (alignment & (alignment - 1))) return EINVAL;
    void *block = allocate(EVENT_posix_memalign, size, alignment);
    if (block) *out = block;
    return block ? 0 : ENOMEM;
}

EXPORT void free_sized(void *block, size_t size) {
    (void)size;
    release(EVENT_free_sized, block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    release(EVENT_free_aligned_sized, block);
}

EXPORT size_t malloc_usable_size(void *block) {
    if (block && enter()) {
        log_entry(EVENT_usable_size, block, 0, 0);
        leave();
    }
    return NEXT(malloc_usable_size)(block);
}

EXPORT int malloc_trim(size_t padding) {
    if (enter()) {
        log_entry(EVENT_trim, NULL, padding, 0);
        leave();
    }
    return NEXT(malloc_trim)(padding);
}
