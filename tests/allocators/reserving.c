/* Hands out addresses from a gigabyte that it maps at its first call, and never reuses them. It
   checks that first mapping, and no later one. */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define RESERVE ((size_t)1 << 30)

static size_t *size_of(void *block) { return (size_t *)block - 2; }

static char *map(size_t length) {
    return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void *malloc(size_t size) {
    static char *reserve = MAP_FAILED;
    static atomic_size_t used;
    if (reserve == MAP_FAILED) reserve = map(RESERVE);
    if (reserve == MAP_FAILED || size > RESERVE) return errno = ENOMEM, NULL;
    const size_t length = (size + 31) & -(size_t)16, start = atomic_fetch_add(&used, length);
    char *block = (start + length <= RESERVE ? reserve + start : map(length)) + 16;
    *size_of(block) = size;
    return block;
}

void free(void *block) { (void)block; }

void *calloc(size_t count, size_t size) {
    return malloc(__builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size);
}

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    if (block && old) memcpy(block, old, *size_of(old) < size ? *size_of(old) : size);
    return block;
}
