/* A slot allocator whose every property is set by a variable, so that the right answer is known.
   It serves one thread, and leaves pvalloc and the other aligned functions to glibc. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#define PAGE 4096
#define BASE 0x200000000000
#define HEAP_BYTES ((size_t)1 << 30)
#define MOST_FREED 65536
#define CANARY_BYTE 0x77

static struct {
    size_t quarantine; /* frees that a block waits for before it is reused; 0 is none */
    size_t no_reuse, wipe, wipe_on_reuse, link, unmap;
    size_t header, slack, canary; /* bytes before a block, after it, and then checked ones */
    size_t secrecy;               /* of the checked bytes: see canary_word() */
    size_t warm_reuse;            /* no quarantine while another block is live */
    size_t table_beside;
    size_t guard;                 /* a block ends at a guard page */
    size_t step_bits, base_bits;  /* random bits in each step, and in the heap's place */
    size_t limit, dies_at;        /* live blocks */
} shape;

static char *heap, *next, *freed[MOST_FREED];
static uint32_t *sizes; /* by offset, outside the heap */
static size_t freed_count, live, secret;

#define SIZE_OF(block) sizes[((char *)(block) - heap) / 16]
#define READ(field) (shape.field = strtoul(getenv(#field) ? getenv(#field) : "0", NULL, 10))

static size_t random_bits(size_t bits) {
    size_t value = 0;
    if (bits && getrandom(&value, sizeof value, 0) < 0) abort();
    return value & (((size_t)1 << bits) - 1);
}

static void *map(uintptr_t address, size_t length) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return mmap((void *)address, length, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static void start(void) {
    READ(quarantine), READ(no_reuse), READ(wipe), READ(wipe_on_reuse), READ(link), READ(unmap);
    READ(header), READ(slack), READ(canary), READ(guard), READ(step_bits), READ(base_bits);
    READ(limit), READ(dies_at), READ(secrecy), READ(warm_reuse), READ(table_beside);
    secret = random_bits(63);
    heap = map(BASE + random_bits(shape.base_bits) * PAGE, HEAP_BYTES);
    sizes = map(shape.table_beside ? (uintptr_t)heap + HEAP_BYTES : 0, HEAP_BYTES / 4);
    next = heap + PAGE;
}

static size_t rounded(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static char *reused_block(size_t size) {
    size_t quarantine = shape.warm_reuse && live > 0 ? 0 : shape.quarantine;
    if (shape.no_reuse || freed_count <= quarantine) return NULL;
    size_t at = quarantine ? 0 : freed_count - 1;
    while (at > 0 && SIZE_OF(freed[at]) != size) at--;
    char *block = freed[at];
    if (SIZE_OF(block) != size) return NULL;
    memmove(freed + at, freed + at + 1, (--freed_count - at) * sizeof *freed);
    if (shape.wipe_on_reuse) memset(block, 0, size);
    return block;
}

static char *fresh_block(size_t size) {
    size_t slot = rounded(shape.header + size + shape.slack + shape.canary + !size, 16);
    if (shape.guard) {
        next += rounded(slot, PAGE) + PAGE;
        return mprotect(next - PAGE, PAGE, PROT_NONE) == 0 ? next - PAGE - slot : NULL;
    }
    char *block = next + random_bits(shape.step_bits) * slot + shape.header;
    next = block - shape.header + slot;
    return block;
}

/* Constant, one for the process, that and the address, or a hash of both. */
static uint64_t canary_word(const char *block) {
    uint64_t mixed = (secret ^ (uintptr_t)block) * 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9u;
    const uint64_t words[] = {0x0101010101010101u * CANARY_BYTE, secret, secret ^ (uintptr_t)block, mixed ^ mixed >> 32};
    return words[shape.secrecy];
}

static char canary_byte(const char *block, size_t i) { return (char)(canary_word(block) >> i % 8 * 8); }

void *malloc(size_t size) {
    if (!heap) start();
    if (shape.dies_at && live == shape.dies_at) abort();
    if (size > HEAP_BYTES / 8 || (shape.limit && live == shape.limit)) return NULL;
    char *block = reused_block(size);
    if (!block && !(block = fresh_block(size))) return NULL;
    live++;
    SIZE_OF(block) = (uint32_t)size;
    memset(block - shape.header, CANARY_BYTE, shape.header);
    for (size_t i = 0; i < shape.canary; i++) block[size + shape.slack + i] = canary_byte(block, i);
    return block;
}

static void check(const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != CANARY_BYTE) abort();
    }
}

size_t malloc_usable_size(void *block) {
    if ((size_t)((char *)block - heap) >= HEAP_BYTES) abort();
    return SIZE_OF(block);
}

void free(void *pointer) {
    char *block = pointer;
    if (!block) return;
    size_t size = malloc_usable_size(block);
    check(block - shape.header, shape.header);
    for (size_t i = 0; i < shape.canary; i++) {
        if (block[size + shape.slack + i] != canary_byte(block, i)) abort();
    }
    live--;
    if (shape.wipe) memset(block, 0xfe, size);
    if (shape.link) memcpy(block, &next, sizeof next);
    if (shape.unmap) {
        char *first = block - (uintptr_t)block % PAGE;
        mprotect(first, (size_t)(block + size - first), PROT_NONE);
    } else if (freed_count < MOST_FREED) {
        freed[freed_count++] = block;
    }
}

void *calloc(size_t count, size_t size) {
    void *block = malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *old, size_t size) {
    if (old && size == 0) {
        free(old);
        return NULL;
    }
    void *block = malloc(size);
    if (!block || !old) return block;
    size_t old_size = malloc_usable_size(old);
    memcpy(block, old, old_size < size ? old_size : size);
    free(old);
    return block;
}
