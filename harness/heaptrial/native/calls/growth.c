/* Tells whether repeating lines that free all that they allocate makes the process grow. */
#include <stdlib.h>
#include <unistd.h>

#include "inside.h"

#define FIRST_JUDGED_WINDOW 2
#define SCREEN_SECONDS 0.025
#define LEAST_RESIDENT (4 * KIB)
#define LEAST_MAPPED (256 * KIB)
#define AMPLE_RESIDENT (48 * MIB)
#define PROOF_WINDOWS 5
#define FLUSH_BLOCKS 96
#define FLUSH_BYTES (4 * MIB)

static struct footprint footprint(void) {
    return (struct footprint){exactly_resident(), footprint_of(getpid()).mapped};
}

static size_t gain(size_t before, size_t after) { return after > before ? after - before : 0; }

/* Returns false if the lines keep a block, since then they may grow. */
static bool run_rounds(size_t rounds, size_t from, size_t to) {
    const size_t abandoned = abandoned_blocks;
    for (size_t round = 0; round < rounds; round++) {
        run_lines(from, to);
        if (live_blocks || abandoned_blocks != abandoned) return false;
    }
    return true;
}

/* Each window is twice the last, and so is what a leak adds in it. The value is the bytes that
   1,024 rounds add. */
void screen_growth(const struct call *call, size_t from, size_t to) {
    if (!run_rounds(call->count, from, to)) return;
    footprint(); /* its own code becomes resident */
    struct footprint before = footprint(), last = {0};
    const double seconds = SCREEN_SECONDS + (double)call->size / 1000;
    bool is_resident = true, is_mapped = true;
    for (size_t window = 0;; window++) {
        const size_t rounds = (size_t)call->count << window;
        if (!run_rounds(rounds, from, to)) return;
        const struct footprint after = footprint();
        const struct footprint grown = {gain(before.resident, after.resident),
                                        gain(before.mapped, after.mapped)};
        is_resident &= grown.resident >= LEAST_RESIDENT << window;
        is_mapped &= grown.mapped >= LEAST_MAPPED << window;
        if (window >= FIRST_JUDGED_WINDOW) {
            is_resident &= grown.resident >= last.resident + last.resident / 4;
            is_mapped &= grown.mapped >= last.mapped + last.mapped / 4;
        }
        if (!is_resident && !is_mapped) return;
        if (grown.resident >= AMPLE_RESIDENT ||
            (window >= FIRST_JUDGED_WINDOW && cpu_seconds() >= seconds)) {
            if (is_resident) conclude(PROMISE_memory_growth, grown.resident * 1024 / rounds);
            conclude(PROMISE_address_growth, grown.mapped * 1024 / rounds);
        }
        last = grown;
        before = after;
    }
}

/* Pushes the blocks out of a quarantine that is bounded in bytes, so that they are used again. */
static void flush_quarantine(void) {
    for (size_t i = 0; i < FLUSH_BLOCKS; i++) {
        free(malloc(FLUSH_BYTES));
        shared->run.progress++;
    }
}

/* The first window only warms up. Growth is counted from the highest mark so far. */
void prove_growth(const struct call *call, size_t from, size_t to) {
    size_t highest = 0;
    for (size_t window = 0; window <= PROOF_WINDOWS; window++) {
        if (!run_rounds(call->count, from, to)) return;
        flush_quarantine();
        const size_t now = call->extra ? footprint().mapped : footprint().resident;
        if (window && now < highest + call->size) return;
        highest = now;
    }
    conclude(call->extra ? PROMISE_address_growth : PROMISE_memory_growth, call->size);
}
