/* The C functions that make, resize and release blocks, as glibc defines them. */
#include "heap.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>

static void *fail(int error) {
    errno = error;
    return NULL;
}

EXPORT void *malloc(size_t size) { return heap_allocate(size, BY_MALLOC); }

EXPORT void free(void *block) { heap_free(block, unsized(BY_MALLOC)); }

EXPORT void free_sized(void *block, size_t size) { heap_free(block, sized(BY_MALLOC, size)); }

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    if (REDOUBT_SIZE_CHECK && is_power_of_two(alignment) && (uintptr_t)block % alignment != 0) {
        fatal("free with the wrong alignment", block);
    }
    heap_free(block, sized(BY_MALLOC, size));
}

EXPORT void *calloc(size_t count, size_t each) {
    size_t size;
    if (__builtin_mul_overflow(count, each, &size)) return fail(ENOMEM);
    if (size > KNOWN_ZERO_BYTES && size <= MAX_SMALL_SIZE) return small_allocate_zeroed(size);
    return heap_allocate(size, BY_MALLOC);
}

static void *resize(void *block, size_t size) {
    if (!block) return heap_allocate(size, BY_MALLOC);
    if (size > 0) return heap_resize(block, size);
    heap_free(block, unsized(BY_MALLOC));
    return NULL;
}

EXPORT void *realloc(void *block, size_t size) { return resize(block, size); }

EXPORT void *reallocarray(void *block, size_t count, size_t each) {
    size_t size;
    return __builtin_mul_overflow(count, each, &size) ? fail(ENOMEM) : resize(block, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment) || alignment < sizeof(void *)) return EINVAL;
    void *block = heap_allocate_aligned(size, alignment, BY_MALLOC);
    if (!block) return ENOMEM;
    *result = block;
    return 0;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    if (!is_power_of_two(alignment)) return fail(EINVAL);
    return heap_allocate_aligned(size, alignment, BY_MALLOC);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    if (alignment > SIZE_MAX / 2 + 1) return fail(EINVAL);
    size_t rounded = (size_t)1 << ceiling_log2(larger(alignment, MIN_ALIGNMENT));
    return heap_allocate_aligned(size, rounded, BY_MALLOC);
}

EXPORT void *valloc(size_t size) {
    return heap_allocate_aligned(size, getauxval(AT_PAGESZ), BY_MALLOC);
}

EXPORT void *pvalloc(size_t size) {
    size_t page = getauxval(AT_PAGESZ);
    if (size > SIZE_MAX - page) return fail(ENOMEM);
    return heap_allocate_aligned(round_up(size, page), page, BY_MALLOC);
}

/* Exactly what was asked for, since the canary comes next. */
EXPORT size_t malloc_usable_size(void *block) { return block ? heap_size_of(block) : 0; }

/* glibc's other names for the same functions. */
#define ALSO_CALLED(function, name) __asm__(".globl " #name "\n.set " #name ", " #function)
ALSO_CALLED(free, cfree);
ALSO_CALLED(malloc, __libc_malloc);
ALSO_CALLED(free, __libc_free);
ALSO_CALLED(calloc, __libc_calloc);
ALSO_CALLED(realloc, __libc_realloc);
ALSO_CALLED(memalign, __libc_memalign);
ALSO_CALLED(valloc, __libc_valloc);
ALSO_CALLED(pvalloc, __libc_pvalloc);
