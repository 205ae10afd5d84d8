/* A status other than 0 means that realloc returns a block for a size that no address space holds.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1];
static size_t n[1];
static void *volatile p;
static size_t kept;
static void broken(void) { fputs("realloc returns a block for a size that no address space holds\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 1048576 || at + 1048576 >= size ? at + 1 : far + 1048576 < size ? far : size - 1048576;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}

int main(void) {
    b[0] = malloc(65552);
    n[0] = 65552;
    fill(b[0], n[0], 0);
    kept = n[0] < 60157 ? n[0] : 60157;
    fill(b[0], kept, 0);
    p = realloc(b[0], 60157);
    if (p) { b[0] = p; n[0] = 60157; }
    fill(b[0], n[0], 0);
    kept = n[0] < (SIZE_MAX - 4111) ? n[0] : SIZE_MAX - 4111;
    fill(b[0], kept, 0);
    p = realloc(b[0], SIZE_MAX - 4111);
    if (p) broken();
    if (p) { b[0] = p; n[0] = SIZE_MAX - 4111; }
    fill(b[0], n[0], 0);
    return 0;
}
