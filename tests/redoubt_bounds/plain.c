/* The part of shapes.c's program that is compiled without checks. It makes the block, too. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

struct record {
    char bytes[40];
};

void take_pointer(const void *pointer) { (void)pointer; }
void take_record(struct record record) { (void)record; }
char *pass_through(char *pointer) { return pointer; }

int main(int argc, char **argv) {
    void (*shape)(char *, long, long) = argc == 4 ? dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!shape) return 2;
    long size = atol(argv[2]);
    /* Live neighbours, so that a far access lands in another block. */
    for (int i = 0; i < 100 && size < 10000; i++) pass_through(malloc(size));
    shape(calloc(1, size), size, atol(argv[3]));
    return 0;
}
