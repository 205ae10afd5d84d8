#include "heap.h"

#include "large.h"

void *heap_allocate_aligned(size_t size, size_t alignment, enum kind kind) {
    if (size > MAX_SMALL_SIZE || alignment > MAX_SLOT_ALIGNMENT) {
        return large_allocate(size, alignment, kind);
    }
    return small_allocate_slowly(size, alignment, kind);
}

void heap_free_slowly(void *block, struct claim claim) {
    region_t region = region_of(block);
    if (region_tag(region) == EMPTY_CLASS) {
        empty_free(region, block, claim);
    } else if (is_large(region_tag(region))) {
        large_free(window_in(region, block), block, claim);
    } else {
        refuse(block, false);
    }
}

size_t heap_size_of(void *block) {
    region_t region = region_of(block);
    if (LIKELY(is_class(region_tag(region)))) {
        struct slot slot = slot_in(region, block);
        unsigned state = PEEK(slot.state);
        return is_live_start(slot, state, block) ? live_size(slot, state) : 0;
    }
    if (is_large(region_tag(region))) {
        const struct window *window = window_in(region, block);
        return large_is_live(window, block) ? PEEK(&window->size) : 0;
    }
    refuse(block, false);
    return 0;
}

static void *move(void *block, size_t old_size, size_t size) {
    void *moved = heap_allocate(size, BY_MALLOC);
    if (!moved) return NULL;
    copy_bytes(moved, block, smaller(size, old_size));
    heap_free(block, unsized(BY_MALLOC));
    return moved;
}

void *heap_resize(void *block, size_t size) {
    region_t region = region_of(block);
    if (LIKELY(is_class(region_tag(region)))) {
        struct slot slot = slot_in(region, block);
        unsigned state = PEEK(slot.state);
        if (is_live_start(slot, state, block)) {
            check_claim(unsized(BY_MALLOC), block, state_kind(state), 0);
            if (size > MAX_SMALL_SIZE || class_for(size) != region_tag(region)) {
                return move(block, live_size(slot, state), size);
            }
            small_resize(slot.class, block, state, size);
            return block;
        }
    } else if (is_large(region_tag(region))) {
        struct window *window = window_in(region, block);
        if (large_is_live(window, block)) {
            check_claim(unsized(BY_MALLOC), block, PEEK(&window->kind), 0);
            if (size <= MAX_SMALL_SIZE) return move(block, PEEK(&window->size), size);
            return large_resize(window, size) ? block : large_move(window, size);
        }
    } else {
        refuse(block, false);
    }
    return heap_allocate(size, BY_MALLOC);
}
