/* A status other than 0 means that valid use ends the process, in the last look at the heap, or exit.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static size_t asked[1], usable[1];
static void broken(void) {
    fputs("valid use ends the process, in the last look at the heap, or exit\n", stderr), _exit(1);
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
    b[0] = malloc(65537); keep(0, asked[0] = 65537);
    usable[0] = malloc_usable_size(b[0]); keep(0, usable[0]);
    free(take(0));
    return 0;
}
