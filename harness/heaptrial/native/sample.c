/* A valid program with the accesses that compilers guard. It shows what a recipe's build does.
   With an argument, it fails unless malloc's pointers carry tags. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void shift(char *to, const char *from, size_t length) {
    for (size_t i = 0; i < length; i++) to[i] = (char)(from[i] + 1);
}

int main(int argc, char **argv) {
    static volatile size_t size = 64;
    uintptr_t tags = 0;
    for (int i = 0; i < 16; i++) {
        char *from = calloc(1, size), *to = malloc(size);
        if (!from || !to) return 2;
        memcpy(to, argv[0], strnlen(argv[0], size));
        shift(to, from, size);
        tags |= (uintptr_t)to >> 56;
        free(from);
        free(to);
    }
    return argc > 1 && !tags;
}
