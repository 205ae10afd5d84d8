#include "slab.h"

#include "bytes.h"
#include "pages.h"
#include "report.h"

#define CHECKS_FREED_SLOTS (REDOUBT_REUSE_CHECK || REDOUBT_EXIT_CHECK)
#define GUARD_MAPPINGS 2

static char *slot_number(const struct size_class *class, const struct slab *slab, size_t index) {
    return slab->start + index * class->slot_bytes;
}

static char *window_of(const struct size_class *class, const struct slab *slab) {
    return align_down(slab->start, window_bytes(class));
}

/* From the start of the window to the guard. */
static size_t open_bytes(const struct size_class *class, const struct slab *slab) {
    char *end = slot_number(class, slab, slab->slot_count);
    return round_up((size_t)(end - window_of(class, slab)), roots.page_size);
}

static size_t record_bytes(size_t slot_count) {
    return sizeof(struct slab) + round_up(slot_count, 64) / 8;
}

/* Once the budget of mappings is spent, a kernel without guard markers gets no more guards. */
static bool open_window(const struct size_class *class, struct slab *slab) {
    char *window = window_of(class, slab), *guard = window + open_bytes(class, slab);
    size_t guard_bytes = window_bytes(class) - open_bytes(class, slab);
    if (!pages_open(window, window_bytes(class))) return false;
    slab->has_own_mapping = REDOUBT_GUARD_PAGES && !pages_mark_guard(guard, guard_bytes) &&
                            mappings_take(GUARD_MAPPINGS);
    if (slab->has_own_mapping) pages_close(guard, guard_bytes);
    return true;
}

struct slab *slab_open(unsigned number, char *window) {
    const struct size_class *class = &roots.classes[number];
    size_t offset = offset_in_region(window);
    size_t first = (offset + class->slot_bytes - 1) / class->slot_bytes;
    size_t count = (offset + window_bytes(class) - roots.page_size) / class->slot_bytes - first;
    struct slab *slab = metadata_allocate(record_bytes(count));
    if (!slab) return NULL;
    slab->start = window - offset + first * class->slot_bytes;
    slab->available = slab->slot_count = (uint32_t)count;
    for (size_t index = 0; index < count; index += 64) {
        slab->bitmap[index / 64] = UINT64_MAX >> excess(64, count - index);
    }
    if (number != EMPTY_CLASS && !open_window(class, slab)) {
        slab_forget(slab);
        return NULL;
    }
    return known_region(window)->slabs[offset >> class->window_shift] = slab;
}

void slab_populate(const struct size_class *class, struct slab *slab) {
    pages_populate(window_of(class, slab), open_bytes(class, slab));
}

void slab_forget(struct slab *slab) {
    if (slab->has_own_mapping) mappings_give_back(GUARD_MAPPINGS);
    metadata_release(slab, record_bytes(slab->slot_count));
}

size_t slab_take_lowest(const struct size_class *class, struct slab *slab, char **slots,
                        size_t wanted) {
    size_t count = smaller(wanted, slab->available), slot_bytes = class->slot_bytes;
    size_t word = slab->first_word;
    for (char **end = slots + count;; word++) {
        char *first = slot_number(class, slab, 64 * word);
        uint64_t bits = slab->bitmap[word];
        for (; bits != 0 && slots < end; bits &= bits - 1) {
            *slots++ = first + (size_t)__builtin_ctzl(bits) * slot_bytes;
        }
        slab->bitmap[word] = bits;
        if (slots == end) break;
    }
    slab->first_word = (uint32_t)word;
    slab->available -= (uint32_t)count;
    slab->warm &= slab->bitmap[0];
    return count;
}

/* A warm slot if there is one, or drawing at random would in time make every slot resident. */
char *slab_take_any(const struct size_class *class, struct slab *slab, struct random *random) {
    while (slab->bitmap[slab->first_word] == 0) slab->first_word++;
    uint64_t bits = slab->warm ?: slab->bitmap[slab->first_word];
    if (REDOUBT_RANDOM_SLOTS) {
        size_t choices = smaller((size_t)__builtin_popcountl(bits), REDOUBT_SHUFFLE_SLOTS);
        for (size_t skip = random_below(random, (uint32_t)choices); skip > 0; skip--) {
            bits &= bits - 1;
        }
    }
    slab->bitmap[slab->first_word] ^= bits & -bits;
    slab->warm &= slab->bitmap[0];
    slab->available--;
    return slot_number(class, slab, 64 * slab->first_word + (size_t)__builtin_ctzl(bits));
}

static bool is_still_zero(struct slot slot) {
    char *end = slot.start + slot_capacity(slot.class);
    if (PEEK(slot.state) == STATE_UNUSED) return true;
    if (!has_long_slots(slot.class)) return is_zero(slot.start, slot_capacity(slot.class));
    char *inner = align_up(slot.start + sizeof(uint64_t), roots.page_size);
    char *inner_end = align_down(end - sizeof(uint64_t), roots.page_size);
    return is_zero(slot.start, (size_t)(inner - slot.start)) &&
           pages_are_zero(inner, (size_t)(inner_end - inner)) &&
           is_zero(inner_end, (size_t)(end - inner_end));
}

void check_still_zero(unsigned number, char *const *slots, size_t count) {
    if (!CHECKS_FREED_SLOTS || number == EMPTY_CLASS) return;
    for (size_t i = 0; i < count; i++) {
        if (!is_still_zero(known_slot(&roots.classes[number], slots[i]))) {
            fatal("write after free", slots[i]);
        }
    }
}

void slab_check(unsigned number, struct slab *slab) {
    const struct size_class *class = &roots.classes[number];
    if (!CHECKS_FREED_SLOTS || number == EMPTY_CLASS) return;
    if (slab->pages == PAGES_DISCARDED &&
        !pages_are_zero(window_of(class, slab), open_bytes(class, slab))) {
        fatal("write after free, into the slab", slab->start);
    }
    if (slab->pages != PAGES_IN_USE) return;
    for (size_t first = 0; first < slab->slot_count; first += 64) {
        for (uint64_t bits = slab->bitmap[first / 64]; bits != 0; bits &= bits - 1) {
            char *slot = slot_number(class, slab, first + (size_t)__builtin_ctzl(bits));
            check_still_zero(number, &slot, 1);
        }
    }
}

/* Dropping pages would destroy the evidence of a write after free, so it is looked for first. A
   later write faults, or else is found when the slab is reopened. */
void slab_purge(unsigned number, struct slab *slab) {
    const struct size_class *class = &roots.classes[number];
    char *window = window_of(class, slab);
    size_t length = open_bytes(class, slab);
    slab_check(number, slab);
    if (number == EMPTY_CLASS) {
        slab->pages = PAGES_CLOSED;
    } else if (slab->has_own_mapping) {
        pages_close(window, length);
        slab->pages = PAGES_CLOSED;
    } else if (pages_mark_guard(window, length)) {
        slab->pages = PAGES_MARKED;
    } else {
        pages_discard(window, length);
        slab->pages = PAGES_DISCARDED;
    }
    clear_bytes(known_slot(class, slab->start).state, slab->slot_count * sizeof(slot_state));
    slab->warm = slab->resident = 0;
}

/* They keep their states and fences, so the check on reuse still sees a later write. */
void slab_purge_warm_slots(unsigned number, struct slab *slab) {
    const struct size_class *class = &roots.classes[number];
    for (; slab->warm != 0; slab->warm &= slab->warm - 1, slab->resident--) {
        char *slot = slot_number(class, slab, (size_t)__builtin_ctzl(slab->warm));
        char *inner = align_up(slot, roots.page_size);
        char *inner_end = align_down(slot + slot_capacity(class), roots.page_size);
        check_still_zero(number, &slot, 1);
        pages_discard(inner, (size_t)(inner_end - inner));
    }
}

bool slab_reopen(unsigned number, struct slab *slab) {
    const struct size_class *class = &roots.classes[number];
    char *window = window_of(class, slab);
    size_t length = open_bytes(class, slab);
    slab_check(number, slab);
    if (slab->pages == PAGES_MARKED) pages_unmark_guard(window, length);
    if (slab->pages == PAGES_CLOSED && number != EMPTY_CLASS && !pages_open(window, length)) {
        return false;
    }
    slab->pages = PAGES_IN_USE;
    return true;
}
