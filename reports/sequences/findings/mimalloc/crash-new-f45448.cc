/* A status other than 0 means that valid use ends the process, in new.
   c++ -std=c++17 -fsized-deallocation -w -fno-builtin -pthread THIS.cc && LD_PRELOAD=./LIBRARY.so ./a.out */
#include <new>
#include <stdlib.h>

static void *volatile b[1];
static int code;

int main(void) {
    try { code = 0, b[0] = operator new(0x1000000000000ul); } catch (std::bad_alloc &) { code = 1, b[0] = NULL; }
    return 0;
}
