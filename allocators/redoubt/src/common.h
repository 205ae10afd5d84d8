/* What every file needs. It comes before any system header. */
#ifndef REDOUBT_COMMON_H
#define REDOUBT_COMMON_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "switches.h"

_Static_assert(sizeof(void *) == 8, "redoubt needs a 64-bit address space");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "canaries are laid out little-endian");

#define EXPORT __attribute__((visibility("default")))
#define SHARED extern __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define TIB ((size_t)1 << 40)
#define CACHE_LINE 64
#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_PAGE (64 * KIB)

#define PEEK(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define POKE(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)
#define ACQUIRE(atomic) atomic_load_explicit(atomic, memory_order_acquire)
#define PUBLISH(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)

/* Which family of functions made a block, and so must release it. */
enum kind { NOT_LIVE, BY_MALLOC, BY_NEW, BY_NEW_ARRAY };

INLINE size_t smaller(size_t one, size_t other) { return one < other ? one : other; }
INLINE size_t larger(size_t one, size_t other) { return one > other ? one : other; }
INLINE size_t clamp(size_t value, size_t least, size_t most) {
    return larger(least, smaller(value, most));
}
INLINE size_t round_up(size_t value, size_t power_of_two) {
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}
INLINE char *align_up(const char *address, size_t power_of_two) {
    return (char *)round_up((uintptr_t)address, power_of_two);
}
INLINE char *align_down(const char *address, size_t power_of_two) {
    return (char *)((uintptr_t)address & ~(power_of_two - 1));
}
INLINE size_t excess(size_t value, size_t limit) { return value - smaller(value, limit); }
INLINE bool is_power_of_two(size_t value) { return value != 0 && (value & (value - 1)) == 0; }
INLINE unsigned floor_log2(size_t value) { return 63 ^ (unsigned)__builtin_clzl(value); }
INLINE unsigned ceiling_log2(size_t value) { return floor_log2(value - 1) + 1; }

#endif
