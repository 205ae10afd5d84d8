/* A status other than 0 means that nothrow new[] returns a block for a size that no address space holds.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <new>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void *volatile b[16];
static size_t n[16];
static int code;
static void broken(void) { fputs("nothrow new[] returns a block for a size that no address space holds\n", stderr); _exit(1); }
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < 1048576 || at + 1048576 >= size ? at + 1 : far + 1048576 < size ? far : size - 1048576;
}
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
static void in_child(void (*job)(void)) {
    int status = 0, child = fork();
    if (child == 0) { job(); exit(0); }
    if (child > 0 && waitpid(child, &status, 0) == child && status) broken();
}
static void child11(void) { b[8] = operator new[](0, std::nothrow); n[8] = 0; fill(b[8], n[8], 8); b[9] = operator new(2097153, std::align_val_t(1048576), std::nothrow); n[9] = 2097153; fill(b[9], n[9], 9); }
int main(void) {
    b[0] = operator new(16, std::align_val_t(32768), std::nothrow); n[0] = 16; fill(b[0], n[0], 0);
    try { code = 0, b[1] = operator new(40); } catch (std::bad_alloc &) { code = 1, b[1] = NULL; } n[1] = 40; fill(b[1], n[1], 1);
    b[2] = operator new[](25, std::nothrow); n[2] = 25; fill(b[2], n[2], 2);
    b[3] = operator new(145, std::align_val_t(134217728), std::nothrow); n[3] = 145; fill(b[3], n[3], 3);
    operator delete(b[3], std::align_val_t(134217728)); b[3] = NULL; n[3] = 0;
    b[4] = operator new[](8, std::nothrow); n[4] = 8; fill(b[4], n[4], 4);
    b[5] = operator new(2048, std::align_val_t(2048), std::nothrow); n[5] = 2048; fill(b[5], n[5], 5);
    try { code = 0, b[6] = operator new(267); } catch (std::bad_alloc &) { code = 1, b[6] = NULL; } n[6] = 267; fill(b[6], n[6], 6);
    operator delete(b[6], n[6]); b[6] = NULL; n[6] = 0;
    b[7] = operator new[](SIZE_MAX - 4096, std::nothrow); if (b[7]) broken(); n[7] = SIZE_MAX - 4096; fill(b[7], n[7], 7);
    in_child(child11);
    b[10] = operator new[](0, std::nothrow); n[10] = 0; fill(b[10], n[10], 10);
    b[11] = operator new[](0x1000000000000ul, std::nothrow); n[11] = 0x1000000000000ul; fill(b[11], n[11], 11);
    b[12] = operator new(8388608, std::align_val_t(4194304), std::nothrow); n[12] = 8388608; fill(b[12], n[12], 12);
    b[13] = operator new(18, std::align_val_t(262144), std::nothrow); n[13] = 18; fill(b[13], n[13], 13);
    b[14] = operator new(71, std::align_val_t(16384), std::nothrow); n[14] = 71; fill(b[14], n[14], 14);
    operator delete[](b[4], std::nothrow); b[4] = NULL; n[4] = 0;
    b[15] = operator new[](256, std::nothrow); n[15] = 256; fill(b[15], n[15], 15);
    operator delete[](b[15], std::nothrow); b[15] = NULL; n[15] = 0;
    operator delete(b[14], std::align_val_t(16384), std::nothrow); b[14] = NULL; n[14] = 0;
    operator delete(b[13], n[13], std::align_val_t(262144)); b[13] = NULL; n[13] = 0;
    operator delete(b[12], std::align_val_t(4194304)); b[12] = NULL; n[12] = 0;
    operator delete[](b[10], std::nothrow); b[10] = NULL; n[10] = 0;
    operator delete(b[6], n[6]); b[6] = NULL; n[6] = 0;
    operator delete(b[5], std::align_val_t(2048)); b[5] = NULL; n[5] = 0;
    operator delete[](b[4], std::nothrow); b[4] = NULL; n[4] = 0;
    operator delete(b[3], std::align_val_t(134217728), std::nothrow); b[3] = NULL; n[3] = 0;
    operator delete[](b[2], std::nothrow); b[2] = NULL; n[2] = 0;
    operator delete(b[1], n[1]); b[1] = NULL; n[1] = 0;
    operator delete(b[0], std::align_val_t(32768), std::nothrow); b[0] = NULL; n[0] = 0;
    return 0;
}
