/* A status other than 0 means that realloc fails without setting errno to ENOMEM.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile b[1];
static void *volatile p;
static void broken(void) { fputs("realloc fails without setting errno to ENOMEM\n", stderr); _exit(1); }

int main(void) {
    b[0] = malloc(16);
    errno = EDOM;
    p = realloc(b[0], 0x7000000000000001ul);
    if (!p && errno != ENOMEM) broken();
    if (p) { b[0] = p; }
    return 0;
}
