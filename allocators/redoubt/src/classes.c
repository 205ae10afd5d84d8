#include "roots.h"

#define LEAST_WINDOW_SLOTS 8
/* Past this, the pages of a slot that its block leaves untouched cost nothing. */
#define FINEST_UP_TO (8 * KIB)

/* Steps of 16 bytes, then eight to each doubling, then four. Programs often ask for a power of two,
   which with its canary just misses a class, so some of those are followed closely by another. */
static size_t next_slot_bytes(size_t slot_bytes) {
    size_t doubling = (size_t)1 << floor_log2(slot_bytes);
    if (slot_bytes == doubling && doubling >= KIB && doubling <= FINEST_UP_TO) {
        return doubling + doubling / 32;
    }
    size_t step = larger(doubling / (slot_bytes < FINEST_UP_TO ? 8 : 4), MIN_ALIGNMENT);
    return round_up(slot_bytes + 1, step);
}

static struct size_class describe(size_t slot_bytes) {
    unsigned shift =
        ceiling_log2(larger(LEAST_WINDOW_PAGES * roots.page_size, LEAST_WINDOW_SLOTS * slot_bytes));
    return (struct size_class){
        .reciprocal = ((uint64_t)1 << RECIPROCAL_SHIFT) / slot_bytes + 1,
        .slot_bytes = (uint32_t)slot_bytes,
        .window_mask = (1u << shift) - 1,
        .window_shift = (uint8_t)shift,
        .batch_slots = (uint8_t)clamp(BATCH_BYTES / slot_bytes, 1, BATCH_SLOTS),
    };
}

void classes_init(void) {
    roots.classes[EMPTY_CLASS] = describe(MIN_ALIGNMENT);
    size_t slot_bytes = MIN_ALIGNMENT, step = 0;
    for (unsigned number = FIRST_CLASS; number < CLASS_LIMIT; number++) {
        roots.classes[number] = describe(slot_bytes);
        while (step < slot_bytes / MIN_ALIGNMENT) roots.class_by_size[step++] = (uint8_t)number;
        slot_bytes = next_slot_bytes(slot_bytes);
    }
}

/* A slot is aligned to every power of two that divides its size. */
unsigned class_for_aligned(size_t size, size_t alignment) {
    unsigned number = class_for(larger(size, 1));
    while (roots.classes[number].slot_bytes & (alignment - 1)) number++;
    return number;
}
