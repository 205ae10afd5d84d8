/* Usage: directory SEED. While threads allocate, resize and free, the directory must give each
   live block's exact bounds from any pointer into it, and must forget each freed block. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "layout.h"

#define THREADS 4
#define HELD 256
#define STEPS 10000

extern uintptr_t *redoubt_directory;

struct bounds {
    uintptr_t start, end;
};

static struct bounds look_up(uintptr_t pointer) {
    const struct entry *entries = (void *)((char *)redoubt_directory + ENTRIES_OFFSET);
    struct entry entry = entries[pointer >> CHUNK_SHIFT];
    int64_t slot = (int64_t)(pointer * entry.reciprocal + entry.bias) >> FRACTION_BITS;
    return (struct bounds){slot * entry.slot_bytes + entry.origin, redoubt_directory[slot]};
}

static void require(int holds, const char *what, size_t size) {
    if (holds) return;
    fprintf(stderr, "%s, for a block of %zu bytes\n", what, size);
    exit(1);
}

static void check_at(uintptr_t block, size_t size, size_t offset) {
    struct bounds bounds = look_up(block + offset);
    require(bounds.start == block && bounds.end == block + size, "wrong bounds", size);
}

/* Both ends, and both sides of each chunk's edge. */
static void check(const void *pointer, size_t size) {
    uintptr_t block = (uintptr_t)pointer, chunk = 1 << CHUNK_SHIFT;
    check_at(block, size, 0);
    check_at(block, size, size / 2);
    check_at(block, size, size);
    for (size_t offset = chunk - block % chunk; offset <= size; offset += chunk) {
        check_at(block, size, offset - 1);
        check_at(block, size, offset);
    }
}

static void *churn(void *argument) {
    unsigned seed = (unsigned)(uintptr_t)argument;
    struct {
        void *start;
        size_t size;
    } held[HELD] = {0}, *block;
    for (int step = 0; step < STEPS; step++) {
        block = &held[rand_r(&seed) % HELD];
        if (block->start) check(block->start, block->size);
        size_t size = rand_r(&seed) % (2u << rand_r(&seed) % (step % 16 ? 14 : 21));
        int way = rand_r(&seed) % 4;
        if (way == 0) size = block->size - block->size / 8 + size % (block->size / 4 + 1);
        if (way < 2) {
            block->start = realloc(block->start, ++size);
        } else {
            free(block->start);
            block->start = way == 2 ? malloc(size) : aligned_alloc(16 << rand_r(&seed) % 14, size);
        }
        require(block->start != NULL, "no memory", size);
        check(block->start, block->size = size);
    }
    return NULL;
}

static void check_life_of(size_t size) {
    uintptr_t block = (uintptr_t)malloc(size);
    check((void *)block, size);
    free((void *)block);
    for (uintptr_t at = block; at <= block + size; at += size + !size) {
        uintptr_t end = look_up(at).end;
        require(end == 0 || (size > 100000 && end == INTPTR_MAX), "bounds outlive free", size);
    }
}

int main(int argc, char **argv) {
    struct bounds anything = look_up((uintptr_t)&argc);
    require(anything.start == 0 && anything.end == INTPTR_MAX, "the stack has bounds", 0);
    for (size_t size = 0; size < (size_t)1 << 30; size += 1 + size / (size < 200000 ? 200 : 2)) {
        check_life_of(size);
    }
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, churn, (void *)(atoi(argv[1]) * THREADS + i));
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
