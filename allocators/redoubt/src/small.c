/* The rarer steps for blocks in size classes. */
#include "small.h"

#include "pages.h"

struct random canary_secret;

/* Fences are built as slots come into use, so that a new slab costs no memory. One that a used
   neighbour has built is left alone: building it again would hide damage. */
void prepare_unused_slot(const struct size_class *class, char *block, size_t size) {
    struct slot slot = known_slot(class, block);
    if (REDOUBT_CANARIES) {
        if (slot.index > 0 && ACQUIRE(state_of(slot) - 1) == STATE_UNUSED) {
            store_word(block - CANARY_BYTES, fence_before(block));
        }
        if (ACQUIRE(state_of(slot) + 1) == STATE_UNUSED) {
            store_word(block + slot_capacity(class), fence_before(slot_end(slot)));
        }
    } else if (REDOUBT_REUSE_CHECK) {
        /* A write that changes nothing. Read first, a new page would fault twice. */
        atomic_compare_exchange_strong((_Atomic uint64_t *)block, &(uint64_t){0}, 0);
    }
    /* Reading a longer slot would fault in pages that the program may never use. */
    if (REDOUBT_REUSE_CHECK && class->slot_bytes <= page_size &&
        !is_zero(block, used_bytes(slot, size))) {
        fatal("stray write into an unused block", block);
    }
}

void *small_allocate_slowly(unsigned number, size_t size, enum kind kind) {
    struct cache *cache = cache_enter();
    char *block = NULL;
    if (cache) {
        struct bin *bin = &cache->bins[number];
        if (bin->ready_count > 0 || cache_refill(cache, number)) block = pop_ready(bin, size);
        cache_leave(cache);
    }
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    if (number != EMPTY_CLASS) return hand_out(number, block, size, kind);
    struct slot slot = known_slot(&size_classes[number], block);
    PUBLISH(state_of(slot), live_state(kind, slot_capacity(slot.class)));
    directory_enter(block, 0, slot.class->slot_bytes);
    return block;
}

void small_retire_slowly(unsigned number, char *block) {
    int caller_errno = errno;
    struct cache *cache = cache_enter();
    if (cache) {
        retire(cache, number, block);
        cache_leave(cache);
    }
    errno = caller_errno;
}

void empty_free(region_t region, char *block, struct claim claim) {
    struct slot slot = slot_in(region, block);
    uint16_t state = PEEK(state_of(slot));
    if (!is_live_start(slot, state, block)) return;
    check_claim(claim, block, state_kind(state), 0);
    change_state(slot, state, STATE_FREED);
    directory_remove(block);
    small_retire_slowly(EMPTY_CLASS, block);
}

/* Resizes a live block where it lies, if the new size belongs in the same class. */
bool small_resize(struct slot slot, unsigned state, size_t size) {
    if (size > MAX_SMALL_SIZE || &size_classes[class_for(size)] != slot.class) return false;
    change_state(slot, (uint16_t)state, live_state(BY_MALLOC, slot_capacity(slot.class) - size));
    check_canaries(slot, state);
    size_t old_size = live_size(slot, state), old_end = used_bytes(slot, old_size);
    size_t kept = smaller(size, old_size);
    clear_bytes(slot.start + kept, old_end - kept);
    if (REDOUBT_REUSE_CHECK && size > old_end &&
        !is_zero(slot.start + old_size, size - old_size)) {
        fatal("write past the end of the block, or after free", slot.start);
    }
    write_canary(slot, size);
    directory_enter(slot.start, size, slot.class->slot_bytes);
    return true;
}
