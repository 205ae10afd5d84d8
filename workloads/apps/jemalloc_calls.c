/* jemalloc's own allocation calls, made with the standard ones.

   Redis 8 calls both kinds and passes blocks from one to the other. Left alone, these would reach
   the jemalloc that it links, whatever malloc it was given. An allocator that has them keeps its own. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* The other flags choose an arena or a thread cache, and mean nothing to another allocator. */
#define ALIGNMENT(flags) ((size_t)1 << ((flags) & 0x3f))
#define ZEROED(flags) ((flags) & 0x40)

void *mallocx(size_t size, int flags) {
    if (ALIGNMENT(flags) <= sizeof(void *)) return ZEROED(flags) ? calloc(1, size) : malloc(size);
    void *block;
    if (posix_memalign(&block, ALIGNMENT(flags), size) != 0) return NULL;
    return ZEROED(flags) ? memset(block, 0, size) : block;
}

void *rallocx(void *block, size_t size, int flags) {
    if (ALIGNMENT(flags) <= sizeof(void *) && !ZEROED(flags)) return realloc(block, size);
    size_t old_size = malloc_usable_size(block);
    void *moved = mallocx(size, flags);
    if (!moved) return NULL;
    memcpy(moved, block, old_size < size ? old_size : size);
    free(block);
    return moved;
}

void dallocx(void *block, int flags) {
    (void)flags;
    free(block);
}

void sdallocx(void *block, size_t size, int flags) {
    (void)size;
    dallocx(block, flags);
}
