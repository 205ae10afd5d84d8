/* The size classes. A class's slots run at one stride through each of its regions. The region is
   also cut into equal windows, each ending in a guard page. The slots that fit whole between two
   guards make a slab, and the others are never used. */
#ifndef REDOUBT_CLASSES_H
#define REDOUBT_CLASSES_H

#include "common.h"

#define CANARY_BYTES (REDOUBT_CANARIES ? sizeof(uint64_t) : 0)
#define MIN_ALIGNMENT 16
#define MAX_SLOT_ALIGNMENT 4096
#define MAX_SLOT_BYTES (128 * KIB)
#define MAX_SMALL_SIZE (MAX_SLOT_BYTES - CANARY_BYTES)
#define LEAST_WINDOW_PAGES 16

#define EMPTY_CLASS 1 /* blocks of no bytes, in slabs that are never accessible */
#define FIRST_CLASS 2
#define CLASS_LIMIT 78

#define RECIPROCAL_SHIFT 42
#define BATCH_SLOTS (REDOUBT_SHUFFLE_SLOTS > 64 ? 128 : 64)
#define BATCH_BYTES (32 * KIB)

struct size_class {
    _Alignas(32) uint64_t reciprocal;
    uint32_t slot_bytes;
    uint32_t window_mask;
    uint8_t window_shift;
    uint8_t batch_slots; /* the most that a thread takes, or hands over, at once */
};

void classes_init(void);
unsigned class_for_aligned(size_t size, size_t alignment);

INLINE bool is_class(unsigned tag) { return tag - EMPTY_CLASS < CLASS_LIMIT - EMPTY_CLASS; }
INLINE bool is_sized_class(unsigned tag) { return tag - FIRST_CLASS < CLASS_LIMIT - FIRST_CLASS; }

/* Divides an offset in a region by the slot's size, exactly. */
INLINE size_t slot_index(const struct size_class *class, size_t offset) {
    return offset * class->reciprocal >> RECIPROCAL_SHIFT;
}

INLINE size_t slot_capacity(const struct size_class *class) {
    return class->slot_bytes - CANARY_BYTES;
}

INLINE size_t window_bytes(const struct size_class *class) { return class->window_mask + 1; }

#endif
