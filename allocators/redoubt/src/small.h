/* The fast paths, for blocks in size classes. tests/redoubt/free.pml models their protocol. */
#ifndef REDOUBT_SMALL_H
#define REDOUBT_SMALL_H

#include "bytes.h"
#include "cache.h"
#include "canary.h"
#include "claim.h"
#include "directory.h"

#define PREFETCH_DISTANCE 2
#define MOST_PREFETCHED (4 * KIB)

void prepare_unused_slot(const struct size_class *class, char *block, size_t size);
void *small_allocate_slowly(unsigned class_number, size_t size, enum kind kind);
void small_retire_slowly(unsigned class_number, char *block);
void empty_free(region_t region, char *block, struct claim claim);
bool small_resize(struct slot slot, unsigned state, size_t size);

/* glibc says so since 2.32. */
extern char __libc_single_threaded __attribute__((weak));
INLINE bool is_single_threaded(void) { return &__libc_single_threaded && __libc_single_threaded; }

INLINE char *slot_end(struct slot slot) { return slot.start + slot.class->slot_bytes; }

INLINE void write_canary(struct slot slot, size_t size) {
    if (!REDOUBT_CANARIES) return;
    store_word(slot.start + size, canary_word(slot_end(slot), slot_capacity(slot.class) - size));
}

INLINE void check_canaries(struct slot slot, unsigned state) {
    if (!REDOUBT_CANARIES) return;
    uint64_t after = load_word(slot.start + live_size(slot, state));
    if (UNLIKELY(after != canary_word(slot_end(slot), state_slack(state)))) {
        fatal("write past the end of the block", slot.start);
    }
    /* A slab's first slot follows a guard page instead. */
    if (LIKELY(slot.index > 0) &&
        UNLIKELY(load_word(slot.start - CANARY_BYTES) != fence_before(slot.start))) {
        fatal("write before the start of the block", slot.start);
    }
}

/* The block and its canary, short of the fence, which the next slot's owner may be reading. */
INLINE size_t used_bytes(struct slot slot, size_t size) {
    return smaller(size + sizeof(uint64_t), slot_capacity(slot.class));
}

INLINE void prefetch_slot(const char *block, size_t size) {
    __builtin_prefetch(block - CANARY_BYTES, 1);
    __builtin_prefetch(block + size + CANARY_BYTES - 1, 1);
    if (size <= CACHE_LINE - 2 * CANARY_BYTES) return;
    /* Four lines a turn: few turns mean few mispredicted ends. */
    size_t length = smaller(size, MOST_PREFETCHED);
    for (size_t at = CACHE_LINE - CANARY_BYTES; at < length; at += 4 * CACHE_LINE) {
        __builtin_prefetch(block + at, 1);
        __builtin_prefetch(block + smaller(at + CACHE_LINE, length), 1);
        __builtin_prefetch(block + smaller(at + 2 * CACHE_LINE, length), 1);
        __builtin_prefetch(block + smaller(at + 3 * CACHE_LINE, length), 1);
    }
}

/* Slots go cold in the quarantine, but the next ones are known, so they can be fetched early. */
INLINE char *pop_ready(struct bin *bin, size_t size) {
    size_t left = --bin->ready_count;
    prefetch_slot(bin->ready[left - smaller(left, PREFETCH_DISTANCE)], size);
    return bin->ready[left];
}

INLINE void *hand_out(unsigned number, char *block, size_t size, enum kind kind) {
    struct slot slot = known_slot(&size_classes[number], block);
    slot.start = block;
    if (UNLIKELY(PEEK(state_of(slot)) == STATE_UNUSED)) {
        prepare_unused_slot(slot.class, block, size);
    } else if (REDOUBT_REUSE_CHECK && UNLIKELY(!is_zero(block, used_bytes(slot, size)))) {
        fatal("write after free", block);
    }
    write_canary(slot, size);
    PUBLISH(state_of(slot), live_state(kind, slot_capacity(slot.class) - size));
    directory_enter(block, size, slot.class->slot_bytes);
    return block;
}

INLINE void *small_allocate(unsigned number, size_t size, enum kind kind) {
    struct cache *cache = thread_cache;
    if (UNLIKELY(!cache || cache->bins[number].ready_count == 0)) {
        return small_allocate_slowly(number, size, kind);
    }
    return hand_out(number, pop_ready(&cache->bins[number], size), size, kind);
}

INLINE bool is_live_start(struct slot slot, unsigned state, const char *block) {
    if (LIKELY(slot.start == block && state_kind(state) != NOT_LIVE)) return true;
    refuse(block, slot.start == block && state != STATE_UNUSED);
    return false;
}

/* Of two threads that free one block at once, exactly one gets to change its state. */
INLINE void change_state(struct slot slot, uint16_t seen, uint16_t next) {
    if (!REDOUBT_FREE_CHECK || is_single_threaded()) {
        POKE(state_of(slot), next);
    } else if (UNLIKELY(!atomic_compare_exchange_strong(state_of(slot), &seen, next))) {
        refuse(slot.start, true);
    }
}

INLINE void retire(struct cache *cache, unsigned number, char *block) {
    struct bin *bin = &cache->bins[number];
    if (!REDOUBT_QUARANTINE && bin->ready_count < size_classes[number].ready_count) {
        uint32_t top = bin->ready_count++;
        uint32_t place = REDOUBT_RANDOM_SLOTS ? random_below(&cache->random, top + 1) : top;
        bin->ready[top] = bin->ready[place];
        bin->ready[place] = block;
        return;
    }
    bin->freed[bin->freed_count++] = block;
    if (UNLIKELY(bin->freed_count == size_classes[number].freed_count)) {
        cache_hand_over(cache, number);
    }
}

INLINE void small_free(region_t region, char *block, struct claim claim) {
    struct slot slot = slot_in(region, block);
    uint16_t state = PEEK(state_of(slot));
    if (!is_live_start(slot, state, block)) return;
    size_t size = live_size(slot, state);
    check_claim(claim, block, state_kind(state), size);
    change_state(slot, state, STATE_FREED);
    directory_remove(block);
    check_canaries(slot, state);
    if (REDOUBT_ZERO_ON_FREE) wipe(block, used_bytes(slot, size));
    struct cache *cache = thread_cache;
    if (LIKELY(cache)) {
        retire(cache, region_tag(region), block);
    } else {
        small_retire_slowly(region_tag(region), block);
    }
}

#endif
