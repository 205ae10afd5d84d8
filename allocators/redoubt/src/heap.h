/* Sends each request to the code for its size, and each block to the code for its region. */
#ifndef REDOUBT_HEAP_H
#define REDOUBT_HEAP_H

#include "small.h"

/* These set errno to ENOMEM when they return NULL. `alignment` is a power of two. */
void *heap_allocate_aligned(size_t size, size_t alignment, enum kind kind);
void *heap_resize(void *block, size_t size);

void heap_free_slowly(void *block, struct claim claim);
size_t heap_size_of(void *block);

INLINE void *heap_allocate(size_t size, enum kind kind) {
    if (LIKELY(size - 1 < MAX_SMALL_SIZE)) return small_allocate(size, kind);
    return heap_allocate_aligned(size, MIN_ALIGNMENT, kind);
}

INLINE void heap_free(void *block, struct claim claim) {
    region_t region = region_of(block);
    if (LIKELY(is_sized_class(region_tag(region)))) {
        small_free(region, block, claim);
    } else if (block) {
        heap_free_slowly(block, claim);
    }
}

#endif
