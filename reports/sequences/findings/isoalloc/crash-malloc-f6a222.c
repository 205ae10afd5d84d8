/* A status other than 0 means that valid use ends the process, in malloc.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static void broken(void) {
    fputs("valid use ends the process, in malloc\n", stderr), _exit(1);
}
int main(void) {
    b[0] = malloc(2093057);
    return 0;
}
