/* A status other than 0 means that aligned nothrow new[] returns a block for a size that no address space holds.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <malloc.h>
#include <new>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void *volatile b[329];
static size_t n[329];
static int code;
static void broken(void) { fputs("aligned nothrow new[] returns a block for a size that no address space holds\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 8192 || at + 8192 >= size ? at + 1 : far + 8192 < size ? far : size - 8192;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
int main(void) {
    for (size_t i = 0; i < 289; i++) { b[i] = malloc(2048); n[i] = 2048; fill(b[i], n[i], i); }
    for (size_t i = 0; i < 18; i++) { try { code = 0, b[289 + i] = operator new[](16384 + i * 8, std::align_val_t(4096)); } catch (std::bad_alloc &) { code = 1, b[289 + i] = NULL; } n[289 + i] = 16384 + i * 8; fill(b[289 + i], n[289 + i], 289 + i); }
    for (size_t i = 0; i < 289; i++) { free(b[i]); b[i] = NULL; n[i] = 0; }
    for (size_t i = 0; i < 8; i++) { b[307 + i] = calloc(1, 1792); n[307 + i] = 1792; fill(b[307 + i], n[307 + i], 307 + i); }
    for (size_t i = 0; i < 2; i++) { b[315 + i] = valloc(15592 + i * 4); n[315 + i] = 15592 + i * 4; fill(b[315 + i], n[315 + i], 315 + i); }
    free(b[316]); b[316] = NULL; n[316] = 0;
    mallopt(-8, 2);
    b[317] = calloc(21887, 1); n[317] = 21887; fill(b[317], n[317], 317);
    b[318] = calloc(1, 8192); n[318] = 8192; fill(b[318], n[318], 318);
    free(b[318]); b[318] = NULL; n[318] = 0;
    free(b[317]); b[317] = NULL; n[317] = 0;
    mallopt(-8, 1);
    b[321] = operator new(5890, std::nothrow); n[321] = 5890; fill(b[321], n[321], 321);
    for (size_t i = 0; i < 18; i++) { operator delete[](b[289 + i], std::align_val_t(4096), std::nothrow); b[289 + i] = NULL; n[289 + i] = 0; }
    b[322] = operator new[](SIZE_MAX - 4095, std::align_val_t(4096), std::nothrow); if (b[322]) broken(); n[322] = SIZE_MAX - 4095; fill(b[322], n[322], 322);
    free(b[320]); b[320] = NULL; n[320] = 0;
    free(b[319]); b[319] = NULL; n[319] = 0;
    b[323] = aligned_alloc(128, 5248); n[323] = 5248; fill(b[323], n[323], 323);
    b[324] = calloc(1791, 1); n[324] = 1791; fill(b[324], n[324], 324);
    b[325] = malloc(3432); n[325] = 3432; fill(b[325], n[325], 325);
    b[326] = operator new[](512, std::align_val_t(512), std::nothrow); n[326] = 512; fill(b[326], n[326], 326);
    b[327] = calloc(4095, 1); n[327] = 4095; fill(b[327], n[327], 327);
    b[328] = aligned_alloc(2048, 2048); n[328] = 2048; fill(b[328], n[328], 328);
    return 0;
}
