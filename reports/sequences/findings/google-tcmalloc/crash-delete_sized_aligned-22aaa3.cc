/* A status other than 0 means that valid use ends the process, in sized aligned delete.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <new>
static void *volatile b[1]; /* the blocks */
static size_t asked[1], usable[1];
static __thread int code;
static void broken(void) {
    fputs("valid use ends the process, in sized aligned delete\n", stderr), _exit(1);
}
static void keep(size_t k, size_t size) { /* the program may use this much of b[k] */
    usable[k] = size;
}
static void *take(size_t k) {
    void *block = b[k];
    usable[k] = 0;
    return b[k] = NULL, block;
}
int main(void) {
    try { code = 0;
    b[0] = operator new(0, std::align_val_t(16384));
    } catch (std::bad_alloc &) { code = 1, b[0] = NULL; }
    keep(0, asked[0] = 0);
    operator delete(take(0), asked[0], std::align_val_t(16384));
    return 0;
}
