/* A status other than 0 means that valid use ends the process, in new.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <new>
static void *volatile b[1]; /* the blocks */
static __thread int code;
static void broken(void) {
    fputs("valid use ends the process, in new\n", stderr), _exit(1);
}
int main(void) {
    try { code = 0;
    b[0] = operator new(0x1000000000000ul);
    } catch (std::bad_alloc &) { code = 1, b[0] = NULL; }
    return 0;
}
