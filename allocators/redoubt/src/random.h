/* Random numbers for placing blocks: seeded by the kernel and fast, but not cryptographic. */
#ifndef REDOUBT_RANDOM_H
#define REDOUBT_RANDOM_H

#include "common.h"

struct random {
    uint64_t counter, key;
};

void random_seed(struct random *random);
uint64_t random_secret(void); /* straight from the kernel, and so slow */

/* Both halves of a full product, so that every bit depends on every bit of the factors. */
INLINE uint64_t folded_product(uint64_t one, uint64_t other) {
#ifdef __x86_64__
    /* gcc would pass the 128 bits through the stack. */
    uint64_t high;
    __asm__("mulq %2" : "+a"(one), "=d"(high) : "rm"(other) : "cc");
    return one ^ high;
#else
    __extension__ unsigned __int128 product = (unsigned __int128)one * other;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#endif
}

INLINE uint64_t random_word(struct random *random) {
    random->counter += 0x9e3779b97f4a7c15u;
    return folded_product(random->counter, random->counter ^ random->key);
}

INLINE uint32_t random_below(struct random *random, uint32_t bound) {
    return (uint32_t)((random_word(random) >> 32) * bound >> 32);
}

#endif
