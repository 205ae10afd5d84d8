/* A status other than 0 means that valid use ends the process, in realloc.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdlib.h>

static void *volatile b[1];
static void *volatile p;

int main(void) {
    b[0] = memalign(2048, 4097);
    p = realloc(b[0], 4097);
    if (p) { b[0] = p; }
    return 0;
}
