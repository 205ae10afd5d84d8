/* Sizes and alignments, drawn where faults gather: at the edges of things. */
#include "sequences.h"

static size_t edges[400], edge_count;
static size_t least_size, most_size, favourites[3], favourite_count;

void learn_class_edges(void) { edge_count = find_class_edges(edges, COUNT(edges)); }

/* Mostly on the edge itself; else a byte, a header or a page away. */
static size_t beside(size_t edge) {
    static const size_t distances[] = {1, 1,  1,  1,  2,  4,  7,  8,  8,
                                       9, 15, 16, 16, 17, 24, 32, 64, PAGE};
    const size_t distance = ONE_OF(distances);
    if (below(5) < 2) return edge;
    return one_in(2) || distance > edge ? edge + distance : edge - distance;
}

size_t class_edge_from(size_t size) {
    for (size_t i = 0; i < edge_count; i++) {
        if (edges[i] >= size) return edges[i];
    }
    return size;
}

static size_t fresh_size(void) {
    const size_t size = log_scale(least_size, most_size), power = (size_t)1 << bits_in(size) >> 1;
    switch (below(12)) {
    case 0:
    case 1:
    case 2: return beside(power);
    case 3:
    case 4: return beside(size & -(power / 4 ? power / 4 : 1));
    case 5:
    case 6: return beside(class_edge_from(size));
    case 7: return beside(size & -(size < PAGE ? 16 : PAGE));
    case 8: return size & -(size_t)16;
    case 9: return one_in(2) ? 0 : power + log_scale(1, 4 * KIB); /* small, if cut to 32 bits */
    default: return size;
    }
}

/* A few sizes that come back make blocks meet in one class. */
void choose_sizes(size_t least, size_t most) {
    least_size = least;
    most_size = most;
    favourite_count = below(COUNT(favourites) + 1);
    for (size_t i = 0; i < COUNT(favourites); i++) favourites[i] = fresh_size();
}

size_t draw_size(void) {
    if (favourite_count && !one_in(3)) return favourites[below(favourite_count)];
    return one_in(8) ? log_scale(0, most_size < MIB ? most_size : MIB) : fresh_size();
}

size_t draw_size_near(size_t size) {
    switch (below(6)) {
    case 0: return beside(size);
    case 1: return beside(class_edge_from(size));
    case 2: return size < most_size ? size + below(size + 2) : size;
    case 3: return size - below(size / 2 + 1);
    default: return draw_size();
    }
}

size_t draw_step(size_t size) {
    static const size_t steps[] = {1, 1, 8, 16, 16};
    return one_in(2) ? ONE_OF(steps) : (size_t)1 << below(bits_in(size / 8) + 1);
}

size_t draw_alignment(size_t most) { return (size_t)8 << below(bits_in(most / 8)); }

/* Too much for any address space, or made to wrap when it is rounded up or given a header. */
size_t draw_unservable_size(void) {
    switch (below(4)) {
    case 0: return SIZE_MAX - log_scale(0, 4 * MIB);
    case 1: return beside(-((size_t)1 << below(31))) | (size_t)3 << 62;
    case 2: return beside((size_t)1 << (62 + below(2)));
    default: return ((size_t)1 << (48 + below(16))) + (one_in(2) ? log_scale(0, MIB) : 0);
    }
}

void split_product(struct call *call) {
    const size_t factor = one_in(2) ? 1 : one_in(2) ? (size_t)1 << below(13) : log_scale(1, 1000);
    const bool divides =
        call->size % factor == 0 && call->step % factor == 0 && (ptrdiff_t)call->step >= 0;
    call->extra = divides ? factor : 1;
    call->size /= call->extra;
    call->step /= call->extra;
    if (!call->step && one_in(2)) {
        const size_t size = call->size;
        call->size = call->extra;
        call->extra = size;
    }
}

/* The product wraps to something that could be served. */
void overflow_product(struct call *call) {
    const size_t factor = one_in(2) ? (size_t)2 << below(62) : log_scale(2, (size_t)1 << 40);
    const size_t other = SIZE_MAX / factor + 1 + (one_in(2) ? 0 : below(64));
    const bool is_first = one_in(2);
    call->extra = is_first ? factor : other;
    call->size = is_first ? other : factor;
}
