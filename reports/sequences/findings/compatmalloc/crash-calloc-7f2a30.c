/* A status other than 0 means that valid use ends the process, in calloc.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>

static void *volatile b[1];

int main(void) {
    b[0] = calloc(1, SIZE_MAX - 1016);
    return 0;
}
