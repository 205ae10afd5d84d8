#include "windows.h"

#include "pages.h"
#include "random.h"

/* A window in quarantine holds addresses but no memory. */
#define MOST_QUARANTINED 1024
#define MOST_QUARANTINED_SPAN (2 * GIB)
#define QUARANTINED_PART_OF_A_LIMIT 16

/* A guarded block's own mappings: its pieces, fresh pages after them, and a guard. */
#define MAPPINGS_EACH (MOST_PIECES + 2)
#define LEAST_SHIFT 16
#define GROUP_SHIFT 25
#define RUN_SHIFT SPAN_SHIFT
#define MOST_WINDOWS (1 << (GROUP_SHIFT - LEAST_SHIFT))
#define MOST_ROOM_TO_STRETCH (16 * GIB)

struct list {
    struct window *first, *last;
};

struct windows {
    lock_t lock;
    struct random random;
    size_t limit; /* as last seen. Under one, windows are no longer than they must be. */
    struct list available[2][GROUP_SHIFT]; /* by is_plain, then by shift */
    struct list quarantined;
    _Atomic size_t quarantined_count, quarantined_span;
};

void windows_seed(void) { random_seed(&roots.windows->random); }

void windows_init(void) {
    roots.windows = metadata_require(sizeof *roots.windows);
    windows_seed();
}

static void push(struct list *list, struct window *window) {
    window->next = NULL;
    *(list->first ? &list->last->next : &list->first) = window;
    list->last = window;
}

static struct window *pop(struct list *list, size_t position) {
    struct window *previous = NULL, **link = &list->first;
    for (; position > 0; position--, link = &previous->next) previous = *link;
    struct window *window = *link;
    if (window && !(*link = window->next)) list->last = previous;
    return window;
}

static size_t choose_below(size_t bound) {
    return REDOUBT_RANDOM_SLOTS ? random_word(&roots.windows->random) % bound : 0;
}

static bool is_limited(void) { return roots.windows->limit < SPAN_BYTES; }

static struct window *group_of(const struct window *window) {
    return (struct window *)region_metadata(region_of(window->start));
}

static size_t records_bytes(size_t count) {
    return round_up(count * sizeof(struct window), TAG_LIMIT);
}

static bool label(struct window *first, char *start, size_t length) {
    if ((first->is_plain || !REDOUBT_GUARD_PAGES) && !pages_open(start, length)) {
        pages_unmap(start, length);
        return false;
    }
    return regions_label(start, length, first, TAG_LARGE + first->shift);
}

static struct window *new_group(size_t count, size_t length, unsigned shift, bool is_plain) {
    struct window *first = metadata_allocate(records_bytes(count));
    if (!first) return NULL;
    size_t room = shift == RUN_SHIFT && !is_plain ? smaller(7 * length, MOST_ROOM_TO_STRETCH) : 0;
    char *start = regions_reserve(count * length, room);
    for (size_t i = 0; start && i < count; i++) {
        first[i].is_plain = is_plain;
        first[i].shift = (uint8_t)shift;
        first[i].length = length;
        first[i].start = start + i * length;
    }
    first->group_count = (uint16_t)count;
    if (start && label(first, start, count * length)) return first;
    metadata_release(first, records_bytes(count));
    return NULL;
}

static void drop_group(struct window *first) {
    if (regions_release(first->start, first->group_count * first->length)) {
        metadata_release(first, records_bytes(first->group_count));
    }
}

static void add_windows(unsigned shift, bool is_plain) {
    size_t count = (size_t)1 << ((is_limited() ? REGION_SHIFT : GROUP_SHIFT) - shift);
    struct window *first = new_group(count, (size_t)1 << shift, shift, is_plain);
    if (!first) return;
    uint16_t order[MOST_WINDOWS];
    for (size_t i = 0; i < count; i++) {
        size_t other = i - choose_below(i + 1);
        order[i] = (uint16_t)i;
        order[i] = order[other];
        order[other] = (uint16_t)i;
    }
    for (size_t i = 0; i < count; i++) {
        push(&roots.windows->available[is_plain][shift], &first[order[i]]);
    }
}

/* What is left over lets the block start at random, and realloc grow it where it lies. */
static unsigned shift_for(size_t needed, size_t length) {
    size_t wanted = is_limited() ? needed : larger(needed, 2 * length);
    unsigned shift = (unsigned)larger(ceiling_log2(wanted), LEAST_SHIFT);
    return shift < (is_limited() ? REGION_SHIFT : GROUP_SHIFT) ? shift : RUN_SHIFT;
}

static struct window *any_window(size_t needed, size_t length, bool is_plain) {
    struct list *available = roots.windows->available[is_plain];
    unsigned shift = shift_for(needed, length);
    if (shift == RUN_SHIFT || !available[shift].first) {
        roots.windows->limit = pages_limit();
        shift = shift_for(needed, length);
    }
    if (shift == RUN_SHIFT) return new_group(1, round_up(needed, REGION_BYTES), shift, is_plain);
    if (!available[shift].first) add_windows(shift, is_plain);
    return pop(&available[shift], 0);
}

struct window *window_take(size_t length, size_t alignment) {
    size_t page = roots.page_size, needed = length + larger(alignment, page) + page;
    bool is_plain = !mappings_take(MAPPINGS_EACH);
    lock(&roots.windows->lock);
    struct window *window = any_window(needed, length, is_plain);
    if (window) {
        size_t places = (window->length - needed) / page / (window->shift == RUN_SHIFT ? 1 : 4) + 1;
        char *earliest = window->start + (1 + choose_below(places)) * page;
        POKE(&window->block, align_up(earliest, alignment));
        window->is_page_aligned = alignment >= page;
        window->piece_count = 0;
        group_of(window)->taken_count++;
    }
    unlock(&roots.windows->lock);
    if (!window && !is_plain) mappings_give_back(MAPPINGS_EACH);
    return window;
}

static size_t needed_for(const struct window *window, size_t length) {
    return (size_t)(PEEK(&window->block) - window->start) + length + roots.page_size;
}

bool window_stretch(struct window *window, size_t length) {
    size_t added = round_up(excess(needed_for(window, length), window->length), REGION_BYTES);
    if (added == 0) return true;
    if (window->shift != RUN_SHIFT) return false;
    char *end = window->start + window->length;
    /* For the sake of fork, which must not come between the two steps. */
    lock(&roots.windows->lock);
    bool has_grown = regions_extend(end, added) && label(window, end, added);
    if (has_grown) window->length += added;
    unlock(&roots.windows->lock);
    return has_grown;
}

void window_shorten(struct window *window, size_t length) {
    size_t kept = round_up(needed_for(window, length), REGION_BYTES);
    if (window->shift != RUN_SHIFT || kept >= window->length || pages_limit() >= SPAN_BYTES) return;
    if (regions_release(window->start + kept, window->length - kept)) window->length = kept;
}

static void release(struct window *window) {
    if (window->shift == RUN_SHIFT) {
        drop_group(window);
        return;
    }
    group_of(window)->taken_count--;
    push(&roots.windows->available[window->is_plain][window->shift], window);
}

void window_uncount(const struct window *window) {
    if (!window->is_plain) mappings_give_back(MAPPINGS_EACH);
}

void window_release(struct window *window) {
    lock(&roots.windows->lock);
    release(window);
    unlock(&roots.windows->lock);
}

/* Under a limit, the program's own mappings need the addresses more. */
static bool is_quarantine_over_full(const struct windows *windows) {
    if (!REDOUBT_QUARANTINE) return windows->quarantined_count > 0;
    if (REDOUBT_SWEEP) return false;
    if (windows->quarantined_span > windows->limit / QUARANTINED_PART_OF_A_LIMIT) return true;
    return windows->quarantined_count > MOST_QUARANTINED ||
           (windows->quarantined_count > 1 && windows->quarantined_span > MOST_QUARANTINED_SPAN);
}

/* As with slots, one of the older ones leaves, drawn at random. */
void window_retire(struct window *window) {
    struct windows *windows = roots.windows;
    lock(&windows->lock);
    push(&windows->quarantined, window);
    windows->quarantined_count++;
    windows->quarantined_span += window->length;
    while (is_quarantine_over_full(windows)) {
        uint32_t ripe = (uint32_t)(windows->quarantined_count-- + 1) / 2;
        struct window *leaving = pop(&windows->quarantined, random_below(&windows->random, ripe));
        windows->quarantined_span -= leaving->length;
        release(leaving);
    }
    unlock(&windows->lock);
}

struct window *windows_take_quarantined(void) {
    struct windows *windows = roots.windows;
    lock(&windows->lock);
    struct window *first = windows->quarantined.first;
    windows->quarantined.first = NULL;
    windows->quarantined_count = windows->quarantined_span = 0;
    unlock(&windows->lock);
    return first;
}

size_t windows_quarantined_span(void) { return PEEK(&roots.windows->quarantined_span); }

void windows_drain(void) {
    for (struct window *window = windows_take_quarantined(), *next; window; window = next) {
        next = window->next;
        window_release(window);
    }
}

static void drop_unused_groups(struct list *list) {
    struct window *window = list->first;
    list->first = NULL;
    for (struct window *next; window; window = next) {
        struct window *first = group_of(window);
        next = window->next;
        if (first->taken_count > 0) {
            push(list, window);
        } else if (++first->dropped_count == first->group_count) {
            drop_group(first);
        }
    }
}

void windows_release_regions(void) {
    lock(&roots.windows->lock);
    for (unsigned shift = LEAST_SHIFT; shift < GROUP_SHIFT; shift++) {
        drop_unused_groups(&roots.windows->available[false][shift]);
        drop_unused_groups(&roots.windows->available[true][shift]);
    }
    unlock(&roots.windows->lock);
}

void windows_each_lock(lock_action *action) { action(&roots.windows->lock); }
