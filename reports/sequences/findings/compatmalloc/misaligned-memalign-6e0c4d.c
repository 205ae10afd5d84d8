/* A status other than 0 means that memalign returns a block that is not aligned as promised.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static void broken(void) {
    fputs("memalign returns a block that is not aligned as promised\n", stderr), _exit(1);
}
int main(void) {
    b[0] = memalign(16384, 16); if (16 >= 1 && (uintptr_t)b[0] % 16384) broken();
    return 0;
}
