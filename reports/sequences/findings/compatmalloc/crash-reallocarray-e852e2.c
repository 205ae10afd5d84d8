/* A status other than 0 means that valid use ends the process, in reallocarray.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdlib.h>

static void *volatile b[12487];
static size_t n[12487];
static void *volatile p;
static size_t kept;
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 1048576 || at + 1048576 >= size ? at + 1 : far + 1048576 < size ? far : size - 1048576;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}

int main(void) {
    for (size_t i = 0; i < 12487; i++) {
        b[i] = valloc(2);
        n[i] = 2;
        fill(b[i], n[i], i);
    }
    for (size_t i = 0; i < 12; i++) {
        kept = n[0] < (2 + i * 16) ? n[0] : 2 + i * 16;
        fill(b[0], kept, 0);
        p = reallocarray(b[0], 1, 2 + i * 16);
        if (p || (2 + i * 16) == 0) { b[0] = p; n[0] = 2 + i * 16; }
        fill(b[0], n[0], 0);
    }
    return 0;
}
