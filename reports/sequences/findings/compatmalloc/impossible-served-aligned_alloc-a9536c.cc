/* A status other than 0 means that aligned_alloc returns a block for a size that no address space holds.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <malloc.h>
#include <new>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void *volatile b[14];
static size_t n[14];
static void *volatile p;
static size_t kept;
static void broken(void) { fputs("aligned_alloc returns a block for a size that no address space holds\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 8192 || at + 8192 >= size ? at + 1 : far + 8192 < size ? far : size - 8192;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
int main(void) {
    b[0] = memalign(16, 0x80000000000000ul); n[0] = 0x80000000000000ul; fill(b[0], n[0], 0);
    b[1] = malloc(31173); n[1] = 31173; fill(b[1], n[1], 1);
    free(b[1]); b[1] = NULL; n[1] = 0;
    kept = n[1] < 31109 ? n[1] : 31109; fill(b[1], kept, 1); p = reallocarray(b[1], 1, 31109); if (p) { b[1] = p; n[1] = 31109; } fill(b[1], n[1], 1);
    kept = n[1] < 31173 ? n[1] : 31173; fill(b[1], kept, 1); p = reallocarray(b[1], 31173, 1); if (p) { b[1] = p; n[1] = 31173; } fill(b[1], n[1], 1);
    b[2] = malloc(80192); n[2] = 80192; fill(b[2], n[2], 2);
    free(b[2]); b[2] = NULL; n[2] = 0;
    kept = n[2] < 51364 ? n[2] : 51364; fill(b[2], kept, 2); p = reallocarray(b[2], 1, 51364); if (p) { b[2] = p; n[2] = 51364; } fill(b[2], n[2], 2);
    kept = n[2] < 27371 ? n[2] : 27371; fill(b[2], kept, 2); p = reallocarray(b[2], 1, 27371); if (p) { b[2] = p; n[2] = 27371; } fill(b[2], n[2], 2);
    free(b[2]); b[2] = NULL; n[2] = 0;
    free(b[1]); b[1] = NULL; n[1] = 0;
    b[3] = malloc(0); n[3] = 0; fill(b[3], n[3], 3);
    kept = n[3] < 7 ? n[3] : 7; fill(b[3], kept, 3); p = reallocarray(b[3], 1, 7); if (p) { b[3] = p; n[3] = 7; } fill(b[3], n[3], 3);
    kept = n[3] < 11 ? n[3] : 11; fill(b[3], kept, 3); p = reallocarray(b[3], 1, 11); if (p) { b[3] = p; n[3] = 11; } fill(b[3], n[3], 3);
    free(b[3]); b[3] = NULL; n[3] = 0;
    b[4] = malloc(0); n[4] = 0; fill(b[4], n[4], 4);
    free(b[4]); b[4] = NULL; n[4] = 0;
    free(b[4]); b[4] = NULL; n[4] = 0;
    free(b[4]); b[4] = NULL; n[4] = 0;
    b[5] = malloc(31173); n[5] = 31173; fill(b[5], n[5], 5);
    free(b[5]); b[5] = NULL; n[5] = 0;
    b[6] = operator new(0, std::align_val_t(32), std::nothrow); n[6] = 0; fill(b[6], n[6], 6);
    operator delete(b[6], std::align_val_t(32)); b[6] = NULL; n[6] = 0;
    b[7] = malloc(25333); n[7] = 25333; fill(b[7], n[7], 7);
    b[8] = operator new(14683, std::align_val_t(16), std::nothrow); n[8] = 14683; fill(b[8], n[8], 8);
    b[9] = malloc(31173); n[9] = 31173; fill(b[9], n[9], 9);
    free(b[9]); b[9] = NULL; n[9] = 0;
    b[10] = malloc(0); n[10] = 0; fill(b[10], n[10], 10);
    b[11] = malloc(0); n[11] = 0; fill(b[11], n[11], 11);
    b[12] = operator new(8, std::align_val_t(8), std::nothrow); n[12] = 8; fill(b[12], n[12], 12);
    b[13] = aligned_alloc(32, SIZE_MAX - 5599); if (b[13]) broken(); n[13] = SIZE_MAX - 5599; fill(b[13], n[13], 13);
    operator delete(b[12], std::align_val_t(8)); b[12] = NULL; n[12] = 0;
    free(b[11]); b[11] = NULL; n[11] = 0;
    free(b[10]); b[10] = NULL; n[10] = 0;
    free(b[9]); b[9] = NULL; n[9] = 0;
    operator delete(b[8], std::align_val_t(16)); b[8] = NULL; n[8] = 0;
    free(b[7]); b[7] = NULL; n[7] = 0;
    operator delete(b[6], std::align_val_t(32)); b[6] = NULL; n[6] = 0;
    return 0;
}
