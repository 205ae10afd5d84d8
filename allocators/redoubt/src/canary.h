/* Canaries. Each slot ends in a fence, which is also the word before the next slot. A second
   canary starts at the first byte past the size that was asked for, and may overlap the fence.

       | block ......... | canary | zeroes | fence | next block ...
*/
#ifndef REDOUBT_CANARY_H
#define REDOUBT_CANARY_H

#include "random.h"
#include "roots.h"

/* No byte is NUL or ASCII, so that an overflow by text is always seen. */
#define CANARY_HIGH_BITS 0x8080808080808080u
/* The exception, inside the fence, ends a string that runs off its block. */
#define FENCE_NUL_BYTE 0x00ff000000000000u

/* Depends on the address, so a canary that has been read cannot be replayed elsewhere. One product
   alone moves in nearly equal steps from slot to slot, so neighbours would give a canary away. */
INLINE uint64_t canary_key(const char *boundary) {
    const uint64_t *secret = roots.canary_secret;
    uint64_t mixed = folded_product((uintptr_t)boundary ^ secret[0], secret[1]);
    return folded_product(mixed ^ secret[2], mixed ^ secret[3]) | CANARY_HIGH_BITS;
}

INLINE uint64_t fence_before(const char *boundary) {
    return canary_key(boundary) & ~FENCE_NUL_BYTE;
}

/* The word that starts `slack` bytes before `fence`. It agrees with the fence where they overlap,
   and its first byte is never the NUL. */
INLINE uint64_t canary_word(uint64_t fence, size_t slack) {
    unsigned shift = 8 * (unsigned)smaller(slack, 7);
    return fence << shift | (fence & ~(UINT64_MAX << shift));
}

#endif
