/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef HEAPTRIAL_DRAW_H
#define HEAPTRIAL_DRAW_H

#include "calls.h"

extern uint64_t draw_state;

static inline uint64_t draw(void) {
    uint64_t mixed = draw_state += 0x9e3779b97f4a7c15u;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
    return mixed ^ mixed >> 31;
}

static inline void seed_draws(uint64_t seed, uint64_t index) {
    draw_state = seed;
    draw_state = draw() + index;
    draw_state = draw();
}

static inline uint64_t below(uint64_t limit) { return draw() % limit; }
static inline bool one_in(uint64_t chances) { return below(chances) == 0; }
#define ONE_OF(array) ((array)[below(COUNT(array))])

static inline unsigned bits_in(uint64_t number) {
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

/* From low to high, with each doubling as likely as the next. */
static inline uint64_t log_scale(uint64_t low, uint64_t high) {
    unsigned bits = bits_in(low) + (unsigned)below(bits_in(high) - bits_in(low) + 1);
    if (bits == 0) return 0;
    uint64_t from = (uint64_t)1 << (bits - 1), to = from + (from - 1);
    if (from < low) from = low;
    if (to > high) to = high;
    return from + below(to - from + 1);
}

#endif
