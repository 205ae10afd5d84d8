/* Never reuses a block, and aborts at exit if one was freed twice. */
#include <stdlib.h>

static _Alignas(16) char heap[8 << 20];
static size_t used;
static int was_freed_twice;

void *malloc(size_t size) {
    char *block = heap + used + 16;
    used += (size + 31) / 16 * 16;
    return used <= sizeof heap ? block : NULL;
}

void free(void *block) {
    if (block) was_freed_twice |= ((char *)block)[-1]++;
}

__attribute__((destructor)) static void check(void) {
    if (was_freed_twice) abort();
}
