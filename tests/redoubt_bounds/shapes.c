/* Usage: shapes SHAPE SIZE REACH. Uses a block of SIZE bytes in one way, as far as the byte at
   index REACH, which may be negative. The run is valid when that byte is in the block. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SHAPE(name) __attribute__((noinline)) void name(char *block, long size, long reach)

struct record {
    char bytes[40];
};
typedef uint64_t __attribute__((aligned(1))) loose_word;

/* In plain.c, which is compiled without checks. */
void take_pointer(const void *pointer);
void take_record(struct record record);
char *pass_through(char *pointer);

volatile long sink;
char *volatile kept;
volatile uintptr_t kept_integer;
char outside[1 << 20];

SHAPE(read_byte) { sink = block[reach]; }
SHAPE(read_word) { sink = *(loose_word *)(block + (reach < 0 ? reach : reach - 7)); }
SHAPE(read_by_memcpy) { memcpy(outside, block + (reach < 0 ? reach : 0), labs(reach) + 1); }
SHAPE(read_by_memcmp) { sink = memcmp(outside, block + reach, (size_t)(size > 0)); }
SHAPE(read_by_value) { take_record(*(struct record *)(block + (reach < 0 ? reach : reach - 39))); }

SHAPE(read_in_loop) {
    long total = 0;
    for (char *at = block + (reach < 0 ? reach : 0); at <= block + (reach < 0 ? 0 : reach); at++) {
        total += *at;
    }
    sink = total;
}

SHAPE(write_byte) { block[reach] = 0; }
SHAPE(write_atomically) { atomic_fetch_or((_Atomic char *)block + reach, 0); }
SHAPE(write_by_memset) { memset(block + reach, 0, (size_t)(size > 0)); }
SHAPE(write_from_inside) { pass_through(block + size / 2)[reach - size / 2] = 0; }
SHAPE(write_from_the_end) { pass_through(block + size)[reach - size] = 0; }

SHAPE(write_downwards) {
    char *lowest = block + (reach < 0 ? reach : 0);
    for (volatile char *at = block + (reach < 0 ? 0 : reach); at >= lowest; at--) *at = 0;
}

SHAPE(write_chosen) { *(sink ? outside + 1 : block + reach) = 0; }

/* The pointer hops between blocks inside a loop, and each hop must bring its own bounds. */
SHAPE(write_after_hops) {
    char *other = pass_through(malloc(4 * size)), *at = other + 1;
    for (long turn = 0; turn < size; turn++) {
        *(volatile char *)at = 0;
        if (__builtin_expect(turn == size - 2, 0)) {
            at = pass_through(block) + reach;
        } else {
            at += 2;
        }
    }
    free(other);
}

/* A pointer may escape from just past the end, so these go one byte further. */
#define EDGE (block + reach + (reach >= 0))
__attribute__((noinline)) char *returned(char *block, long reach) { return EDGE; }
SHAPE(escape_by_return) { kept = returned(block, reach); }
SHAPE(escape_by_call) { take_pointer(EDGE); }
SHAPE(escape_by_store) { kept = EDGE; }
SHAPE(escape_as_integer) { kept_integer = (uintptr_t)EDGE; }

/* These ignore REACH. Their offsets are constants, so that checks merge; they use 64 bytes. */
SHAPE(fields_together) { sink = block[0] + block[63] + block[17]; }
SHAPE(fields_apart) {
    sink = block[62];
    if (pass_through(block)) sink = block[63];
}

/* Valid, though each looks wrong on the way. */
SHAPE(valid_detour) {
    char *far = block + 100 * size;
    take_pointer(block);
    far[reach - 100 * size] = 0;
}
SHAPE(valid_field_after_a_call) {
    block[0] = 0;
    exit(0 * !pass_through(block));
    block[1 << 20] = 0;
}
SHAPE(valid_copy_of_nothing) { memmove(block + size, block, (size_t)sink); }
SHAPE(valid_outside_the_heap) {
    char local[64];
    pass_through(local)[63] = pass_through(outside)[size];
    kept = pass_through((char *)-1) + size;
}
SHAPE(valid_growth_in_place) {
    char *small = pass_through(malloc(size));
    small[size - 1] = 0;
    if (pass_through(realloc(pass_through(small), size + 1)) != small) exit(3);
    small[size] = 0;
}
SHAPE(valid_old_pointer) {
    char *old = malloc(size);
    free(pass_through(old));
    kept = old + reach;
}
__attribute__((disable_sanitizer_instrumentation)) SHAPE(valid_exempt) { kept = block - 1; }

SHAPE(freed) {
    char *old = malloc(size);
    free(pass_through(old));
    sink = pass_through(old)[reach];
}
