/* A status other than 0 means that malloc returns a block for a size that no address space holds.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static void broken(void) {
    fputs("malloc returns a block for a size that no address space holds\n", stderr), _exit(1);
}
int main(void) {
    b[0] = malloc((SIZE_MAX - 4094)); if (b[0]) broken();
    return 0;
}
