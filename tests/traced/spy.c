/* Prints each call on a block of 1001 to 3001 bytes: the thread, the entry point and the size. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "format.h"
#include "operators.h"

void *__libc_memalign(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

static __thread int thread;
static int threads;

static void say(const char *name, size_t size) {
    char line[99];
    if (!thread) thread = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    if (size > 1000 && size <= 3001) write(2, line, sprintf(line, "%d %s %zu\n", thread, name, size));
}

#define MAKES(event, name, parameters, arguments, to) \
    void *name parameters { return say(#name, size + (to)), __libc_memalign((to) ?: 16, size); }
#define ENDS(event, name, parameters, arguments) \
    void name parameters { say(#name, 1001), __libc_free(block); }
EACH_NEW(MAKES)
EACH_DELETE(ENDS)
MAKES(, malloc, (size_t size), , 0)
MAKES(, memalign, (size_t to, size_t size), , to)
MAKES(, aligned_alloc, (size_t to, size_t size), , to)
MAKES(, valloc, (size_t size), , 0)
MAKES(, pvalloc, (size_t size), , 0)

void *calloc(size_t count, size_t size) {
    say("calloc", size *= count);
    return __builtin_memset(__libc_memalign(16, size), 0, size);
}

int posix_memalign(void **out, size_t to, size_t size) {
    return say("posix_memalign", size + to), !(*out = __libc_memalign(to, size));
}

void *realloc(void *block, size_t size) { return say("realloc", size), __libc_realloc(block, size); }

void *reallocarray(void *block, size_t count, size_t size) {
    return say("reallocarray", count * size), __libc_realloc(block, count * size);
}

int malloc_trim(size_t padding) { return say("malloc_trim", 1001 + padding), 0; }
