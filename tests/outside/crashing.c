/* A user's program with one bug behind each first letter of its input. */
#include <stdio.h>
#include <stdlib.h>

static void drop(char *block) { free(block); }

static void copy(char *to, size_t length) {
    for (size_t i = 0; i < length; i++) to[i] = 'x';
}

int main(int argc, char **argv) {
    FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
    int letter = input ? fgetc(input) : EOF;
    char *block = malloc(40), *volatile nothing = NULL, local[8] = "";
    switch (letter) {
    case 'd': drop(block); break;
    case 'u': free(block), copy(block, 1), block = NULL; break;
    case 'o': copy(block, 41); break;
    case 'b': copy(block - 1, 1); break;
    case 's': block = local; break;
    case 'n': return *nothing;
    case 'a': abort();
    case 'e': return 86;
    case 'r': remove(argv[1]); break;
    }
    drop(block);
    return 0;
}
