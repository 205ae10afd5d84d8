/* A status other than 0 means that valid use ends the process, in realloc.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
static __thread void *volatile p, *old;
static void broken(void) {
    fputs("valid use ends the process, in realloc\n", stderr), _exit(1);
}
static void *take(size_t k) {
    void *block = b[k];
    return b[k] = NULL, block;
}
static void after_resize(size_t k, size_t size) { /* if it failed, the old block is still ours */
    b[k] = p || !size ? p : old;
}
int main(void) {
    b[0] = malloc(16);
    old = take(0); p = realloc(old, (SIZE_MAX - 4094)); after_resize(0, (SIZE_MAX - 4094));
    return 0;
}
