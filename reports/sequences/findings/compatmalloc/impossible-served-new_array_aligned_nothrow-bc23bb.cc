/* A status other than 0 means that aligned nothrow new[] returns a block for a size that no address space holds.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <new>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1];
static size_t n[1];
static void broken(void) { fputs("aligned nothrow new[] returns a block for a size that no address space holds\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 64 || at + 64 >= size ? at + 1 : far + 64 < size ? far : size - 64;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}

int main(void) {
    b[0] = operator new[](SIZE_MAX - 2516, std::align_val_t(1024), std::nothrow);
    if (b[0]) broken();
    n[0] = SIZE_MAX - 2516;
    fill(b[0], n[0], 0);
    return 0;
}
