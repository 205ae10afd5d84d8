/* One slab: its record, and its pages. The caller holds the lock of the slab's class. */
#ifndef REDOUBT_SLAB_H
#define REDOUBT_SLAB_H

#include "random.h"
#include "slots.h"

enum slab_pages {
    PAGES_IN_USE,
    /* The three ways to be purged. */
    PAGES_MARKED,
    PAGES_CLOSED,
    PAGES_DISCARDED, /* still accessible, for want of a guard */
};

struct slab {
    struct slab *next, *previous;
    char *start; /* of its first slot */
    uint64_t warm; /* in a slab of at most 64: the available slots that are resident */
    uint32_t slot_count, available;
    uint32_t resident;   /* slots, as far as can be told without asking the kernel */
    uint32_t first_word; /* no earlier word of the bitmap has a bit set */
    enum slab_pages pages;
    bool has_own_mapping;
    uint64_t bitmap[]; /* the available slots */
};

INLINE struct slab *slab_of(const struct size_class *class, const char *address) {
    return known_region(address)->slabs[offset_in_region(address) >> class->window_shift];
}

/* Slots this long are purged one at a time, without waiting for their slab to be empty. */
INLINE bool has_long_slots(const struct size_class *class) {
    return class->slot_bytes > 2 * roots.page_size;
}

INLINE void slab_put(const struct size_class *class, struct slab *slab, const char *slot) {
    size_t index = slot_index(class, (size_t)(slot - slab->start));
    slab->bitmap[index / 64] |= (uint64_t)1 << index % 64;
    slab->first_word = (uint32_t)smaller(slab->first_word, index / 64);
    slab->available++;
}

struct slab *slab_open(unsigned class_number, char *window); /* or NULL */
void slab_populate(const struct size_class *class, struct slab *slab);
void slab_forget(struct slab *slab);

/* Both need a slot to be available. */
size_t slab_take_lowest(const struct size_class *class, struct slab *slab, char **slots,
                        size_t wanted);
char *slab_take_any(const struct size_class *class, struct slab *slab, struct random *random);

void slab_purge(unsigned class_number, struct slab *slab);
void slab_purge_warm_slots(unsigned class_number, struct slab *slab);
bool slab_reopen(unsigned class_number, struct slab *slab);

/* These stop the program if a freed slot has been written to. */
slot_visitor check_still_zero;
void slab_check(unsigned class_number, struct slab *slab);

#endif
