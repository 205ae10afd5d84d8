/* A status other than 0 means that malloc fails without setting errno to ENOMEM.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static void broken(void) {
    fputs("malloc fails without setting errno to ENOMEM\n", stderr), _exit(1);
}
int main(void) {
    errno = EDOM; b[0] = malloc(0x1000000000000ul); if (!b[0] && errno != ENOMEM) broken();
    return 0;
}
