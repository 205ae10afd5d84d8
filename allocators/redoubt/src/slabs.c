#include "slabs.h"

#include "footprint.h"
#include "pages.h"

/* Idle memory is kept for a while, since a page fault costs as much as a hundred mallocs. */
#define MOST_IDLE_BYTES (8 * MIB)
/* Faults are cheaper in bulk. After this many slabs, a class can afford one more that lies idle. */
#define SLABS_BEFORE_POPULATING (100 / larger(REDOUBT_IDLE_PERCENT, 1))

struct slab_list {
    struct slab *first, *last;
};

/* A slab with no slot available is on no list. Partial slabs with idle bytes come first. */
struct pool {
    _Alignas(CACHE_LINE) lock_t lock;
    struct slab_list partial, empty, purged;
    _Atomic size_t taken_slots, idle_bytes;
    size_t purged_bytes; /* and not yet needed again */
    char *region;
    size_t next_window, windows_left;
    bool is_mapped_in_part;
};

static _Atomic size_t resident_bytes, idle_bytes;

void slabs_init(void) { roots.pools = metadata_require(CLASS_LIMIT * sizeof *roots.pools); }

static void insert(struct slab_list *list, struct slab *previous, struct slab *slab) {
    slab->previous = previous;
    slab->next = previous ? previous->next : list->first;
    *(previous ? &previous->next : &list->first) = slab;
    *(slab->next ? &slab->next->previous : &list->last) = slab;
}

static void prepend(struct slab_list *list, struct slab *slab) { insert(list, NULL, slab); }
static void append(struct slab_list *list, struct slab *slab) { insert(list, list->last, slab); }

static struct slab *detach(struct slab_list *list, struct slab *slab) {
    *(slab->previous ? &slab->previous->next : &list->first) = slab->next;
    *(slab->next ? &slab->next->previous : &list->last) = slab->previous;
    return slab;
}

static bool is_empty(const struct slab *slab) { return slab->available == slab->slot_count; }

static size_t idle_in(const struct size_class *class, const struct slab *slab) {
    if (has_long_slots(class)) return (size_t)__builtin_popcountl(slab->warm) * class->slot_bytes;
    return is_empty(slab) ? (size_t)slab->resident * class->slot_bytes : 0;
}

/* `change` may be negative, and wrap. */
static void count_idle(struct pool *pool, size_t change) {
    if (change == 0) return;
    POKE(&pool->idle_bytes, PEEK(&pool->idle_bytes) + change);
    idle_bytes += change;
}

static size_t metadata_bytes(const struct size_class *class) {
    size_t states = REGION_BYTES / class->slot_bytes + 1;
    return round_up(sizeof(struct class_region) + states * sizeof(slot_state), TAG_LIMIT);
}

static bool add_region(unsigned number, struct random *random) {
    const struct size_class *class = &roots.classes[number];
    struct pool *pool = &roots.pools[number];
    void *metadata = metadata_allocate(metadata_bytes(class));
    if (!metadata) return false;
    char *region = regions_reserve(REGION_BYTES, 0);
    if (!region || !regions_label(region, REGION_BYTES, metadata, number)) {
        metadata_release(metadata, metadata_bytes(class));
        return false;
    }
    pool->region = region;
    pool->is_mapped_in_part = regions_are_mapped_in_part();
    if (pool->is_mapped_in_part) pages_unmap(region, REGION_BYTES);
    pool->windows_left = REGION_BYTES >> class->window_shift;
    pool->next_window = REDOUBT_RANDOM_SLOTS ? random_below(random, MOST_SLABS) : 0;
    return true;
}

static struct slab *new_slab(unsigned number, struct random *random) {
    struct pool *pool = &roots.pools[number];
    if (pool->windows_left == 0 && !add_region(number, random)) return NULL;
    size_t length = window_bytes(&roots.classes[number]);
    char *window = pool->region + pool->next_window * length % REGION_BYTES;
    if (pool->is_mapped_in_part && !pages_reserve_at((uintptr_t)window, length)) return NULL;
    struct slab *slab = slab_open(number, window);
    if (slab) {
        pool->windows_left--;
        pool->next_window++;
    } else if (pool->is_mapped_in_part) {
        pages_unmap(window, length);
    }
    return slab;
}

static struct slab *whole_slab(unsigned number, struct random *random) {
    const struct size_class *class = &roots.classes[number];
    struct pool *pool = &roots.pools[number];
    if (pool->empty.last) return detach(&pool->empty, pool->empty.last);
    struct slab *slab = pool->purged.first;
    if (slab && !slab_reopen(number, slab)) return NULL;
    slab = slab ? detach(&pool->purged, slab) : new_slab(number, random);
    if (slab && number != EMPTY_CLASS && class->slot_bytes <= roots.page_size &&
        PEEK(&pool->taken_slots) >= SLABS_BEFORE_POPULATING * slab->slot_count) {
        slab_populate(class, slab);
    }
    return slab;
}

/* The slab that is first in line, after putting one with warm slots ahead of one without. */
static struct slab *next_slab(unsigned number, struct random *random) {
    struct pool *pool = &roots.pools[number];
    struct slab *slab = pool->partial.first;
    if (slab && (slab->warm || !pool->empty.last || !has_long_slots(&roots.classes[number]))) {
        return slab;
    }
    if ((slab = whole_slab(number, random))) prepend(&pool->partial, slab);
    return slab;
}

size_t slabs_take(unsigned number, char **slots, size_t wanted, struct random *random) {
    const struct size_class *class = &roots.classes[number];
    struct pool *pool = &roots.pools[number];
    /* Shuffling a short batch would leave little to chance. */
    bool draws_each = wanted < smaller(REDOUBT_SHUFFLE_SLOTS, 16);
    size_t count = 0, grown_slots = 0;
    lock(&pool->lock);
    for (struct slab *slab; count < wanted && (slab = next_slab(number, random));) {
        size_t idle_before = idle_in(class, slab);
        if (draws_each) {
            slots[count++] = slab_take_any(class, slab, random);
        } else {
            count += slab_take_lowest(class, slab, slots + count, wanted - count);
        }
        size_t grown = excess(slab->slot_count - slab->available, slab->resident);
        slab->resident += (uint32_t)grown;
        grown_slots += grown;
        count_idle(pool, idle_in(class, slab) - idle_before);
        if (slab->available == 0) {
            detach(&pool->partial, slab);
        } else if (has_long_slots(class) && idle_before > 0 && !slab->warm) {
            append(&pool->partial, detach(&pool->partial, slab));
        }
    }
    POKE(&pool->taken_slots, PEEK(&pool->taken_slots) + count);
    size_t grown_bytes = grown_slots * class->slot_bytes;
    size_t regained_bytes = smaller(grown_bytes, pool->purged_bytes);
    pool->purged_bytes -= regained_bytes;
    if (grown_bytes > 0) resident_bytes += grown_bytes;
    unlock(&pool->lock);
    if (grown_bytes > 0) footprint_grew(regained_bytes);
    return count;
}

/* Takes back the first slots, as far as they share a slab, and says how many that was. */
static size_t give_back_run(unsigned number, char *const *slots, size_t count) {
    const struct size_class class = roots.classes[number];
    struct pool *pool = &roots.pools[number];
    struct slab *slab = slab_of(&class, slots[0]);
    size_t idle_before = idle_in(&class, slab), given = 0;
    uint64_t bits_before = slab->bitmap[0];
    if (slab->available == 0) {
        prepend(&pool->partial, slab);
    } else if (has_long_slots(&class)) {
        prepend(&pool->partial, detach(&pool->partial, slab));
    }
    do {
        slab_put(&class, slab, slots[given++]);
    } while (given < count && ((uintptr_t)slots[given] ^ (uintptr_t)slots[0]) <= class.window_mask);
    if (slab->slot_count <= 64) slab->warm |= slab->bitmap[0] ^ bits_before;
    if (is_empty(slab)) append(&pool->empty, detach(&pool->partial, slab));
    count_idle(pool, idle_in(&class, slab) - idle_before);
    return given;
}

void slabs_give_back(unsigned number, char *const *slots, size_t count) {
    struct pool *pool = &roots.pools[number];
    if (count == 0) return;
    lock(&pool->lock);
    for (size_t i = 0; i < count;) i += give_back_run(number, slots + i, count - i);
    POKE(&pool->taken_slots, PEEK(&pool->taken_slots) - count);
    unlock(&pool->lock);
    size_t most_idle = larger(MOST_IDLE_BYTES, PEEK(&resident_bytes) / 4);
    if (PEEK(&idle_bytes) > most_idle) slabs_trim(most_idle);
}

static bool purge_one(unsigned number) {
    const struct size_class *class = &roots.classes[number];
    struct pool *pool = &roots.pools[number];
    lock(&pool->lock);
    struct slab *slab = pool->empty.first ?: pool->partial.first;
    size_t bytes = slab ? idle_in(class, slab) : 0;
    if (bytes > 0 && is_empty(slab)) {
        slab_purge(number, slab);
        append(&pool->purged, detach(&pool->empty, slab));
    } else if (bytes > 0) {
        slab_purge_warm_slots(number, slab);
        append(&pool->partial, detach(&pool->partial, slab));
    }
    count_idle(pool, -bytes);
    resident_bytes -= bytes;
    pool->purged_bytes += bytes;
    unlock(&pool->lock);
    return bytes > 0;
}

static unsigned idlest_class(void) {
    size_t idlest = EMPTY_CLASS;
    for (unsigned number = EMPTY_CLASS; number < CLASS_LIMIT; number++) {
        idlest = larger(idlest, PEEK(&roots.pools[number].idle_bytes) * TAG_LIMIT + number);
    }
    return idlest % TAG_LIMIT;
}

bool slabs_trim(size_t kept_bytes) {
    bool purged = false;
    while (PEEK(&idle_bytes) > kept_bytes && purge_one(idlest_class())) purged = true;
    return purged;
}

/* So that each region is looked at once, this is true only for its lowest slab. */
static bool leads_purged_region(const struct slab *slab) {
    struct slab *const *slabs = known_region(slab->start)->slabs;
    for (size_t i = 0; i < MOST_SLABS; i++) {
        if (slabs[i] && (slabs[i]->pages == PAGES_IN_USE || slabs[i]->start < slab->start)) {
            return false;
        }
    }
    return true;
}

/* Returns the next purged slab that lies elsewhere. */
static struct slab *release_region(unsigned number, struct slab *leader) {
    struct pool *pool = &roots.pools[number];
    struct class_region *metadata = known_region(leader->start);
    char *region = align_down(leader->start, REGION_BYTES);
    struct slab *next = leader;
    while (next && align_down(next->start, REGION_BYTES) == region) next = next->next;
    if (!regions_release(region, REGION_BYTES)) return next;
    for (size_t i = 0; i < MOST_SLABS; i++) {
        if (metadata->slabs[i]) slab_forget(detach(&pool->purged, metadata->slabs[i]));
    }
    metadata_release(metadata, metadata_bytes(&roots.classes[number]));
    if (pool->region == region) pool->windows_left = 0;
    return next;
}

void slabs_release_regions(void) {
    for (unsigned number = EMPTY_CLASS; number < CLASS_LIMIT; number++) {
        lock(&roots.pools[number].lock);
        for (struct slab *slab = roots.pools[number].purged.first; slab;) {
            slab = leads_purged_region(slab) ? release_region(number, slab) : slab->next;
        }
        unlock(&roots.pools[number].lock);
    }
}

size_t slabs_taken_bytes(void) {
    size_t bytes = 0;
    for (unsigned number = FIRST_CLASS; number < CLASS_LIMIT; number++) {
        bytes += PEEK(&roots.pools[number].taken_slots) * roots.classes[number].slot_bytes;
    }
    return bytes;
}

size_t slabs_idle_bytes(void) { return PEEK(&idle_bytes); }
size_t slabs_resident_bytes(void) { return PEEK(&resident_bytes); }

static void check_list(unsigned number, const struct slab_list *list) {
    for (struct slab *slab = list->first; slab; slab = slab->next) slab_check(number, slab);
}

void slabs_check(void) {
    for (unsigned number = FIRST_CLASS; number < CLASS_LIMIT; number++) {
        struct pool *pool = &roots.pools[number];
        if (!try_lock(&pool->lock)) continue;
        check_list(number, &pool->partial);
        check_list(number, &pool->empty);
        check_list(number, &pool->purged);
        unlock(&pool->lock);
    }
}

void slabs_each_lock(lock_action *action) {
    for (unsigned i = 0; i < CLASS_LIMIT; i++) action(&roots.pools[i].lock);
}
