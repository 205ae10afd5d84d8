/* A status other than 0 means that new returns NULL instead of throwing bad_alloc.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <new>
static void *volatile b[1]; /* the blocks */
static __thread int code;
static void broken(void) {
    fputs("new returns NULL instead of throwing bad_alloc\n", stderr), _exit(1);
}
int main(void) {
    try { code = 0;
    b[0] = operator new(0);
    } catch (std::bad_alloc &) { code = 1, b[0] = NULL; }
    if (!b[0] && !code) broken();
    return 0;
}
