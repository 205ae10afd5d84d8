/* Keeps the directory that layout.h describes. It takes no lock. */
#include "../src/common.h"

#include <sys/mman.h>

#include "../src/classes.h"
#include "../src/directory.h"
#include "../src/report.h"
#include "layout.h"

#define CHUNK_BYTES ((size_t)1 << CHUNK_SHIFT)
#define SLOT_LIMIT ((size_t)1 << (63 - FRACTION_BITS))
#define ENDS_BYTES (SLOT_LIMIT * sizeof(uintptr_t))
#define ENTRIES_BYTES (ENTRIES_OFFSET + CHUNK_COUNT * sizeof(struct entry))
#define CLAIMS_BYTES (CHUNK_COUNT * sizeof(struct claim))
#define LARGEST_PAGE (64 * KIB)

/* Its end is always zero, so every check on it goes on to ask the allocator. */
#define UNLISTED_SLOT (-1)

_Static_assert(CANARY_BYTES > 0, "a pointer just past a block must stay in the block's slot");
_Static_assert(MAX_SLOT_BYTES * (CHUNK_BYTES + 1) < (uint64_t)1 << FRACTION_BITS,
               "division by the reciprocal must be exact");

/* The numbers that a chunk holds for its slots, or for a large block that starts in it. */
struct claim {
    _Alignas(uint64_t) int32_t first_slot;
    uint32_t count;
};

/* It has a page to itself, so that it can be made read-only. */
EXPORT _Alignas(LARGEST_PAGE) union {
    uintptr_t *ends;
    char page[LARGEST_PAGE];
} redoubt_directory;

static _Atomic size_t slots_claimed = -UNLISTED_SLOT;

/* The first allocation may come before any constructor, but it comes before a second thread. */
__attribute__((constructor)) static void open_directory(void) {
    if (redoubt_directory.ends) return;
    int caller_errno = errno;
    size_t length = ENDS_BYTES + ENTRIES_BYTES + CLAIMS_BYTES;
    char *start = mmap(NULL, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) fatal("cannot reserve 164 GiB of addresses for bounds", NULL);
    madvise(start, length, MADV_NOHUGEPAGE);
    madvise(start, length, MADV_DONTDUMP);
    redoubt_directory.ends = (uintptr_t *)(start + ENDS_BYTES);
    redoubt_directory.ends[0] = INTPTR_MAX;
    mprotect(&redoubt_directory, sizeof redoubt_directory, PROT_READ);
    errno = caller_errno;
}

INLINE uintptr_t chunk_of(uintptr_t address) { return address & -CHUNK_BYTES; }

INLINE struct entry *entry_of(uintptr_t address) {
    char *entries = (char *)redoubt_directory.ends + ENTRIES_OFFSET;
    return (struct entry *)entries + (address >> CHUNK_SHIFT);
}

INLINE int64_t slot_of(const struct entry *entry, uintptr_t address) {
    return (int64_t)(address * entry->reciprocal + entry->bias) >> FRACTION_BITS;
}

INLINE void set_end(int64_t slot, uintptr_t end) {
    if (LIKELY(slot < UNLISTED_SLOT)) redoubt_directory.ends[slot] = end;
}

/* Threads that race for one chunk all get the same numbers. */
static int64_t claim_slots(uintptr_t chunk, uint32_t count) {
    char *claims = (char *)redoubt_directory.ends + ENTRIES_BYTES;
    _Atomic struct claim *claim = (_Atomic struct claim *)claims + (chunk >> CHUNK_SHIFT);
    struct claim held = PEEK(claim);
    if (held.count >= count) return held.first_slot;
    size_t claimed = slots_claimed += count;
    struct claim fresh = {claimed <= SLOT_LIMIT ? -(int32_t)claimed : UNLISTED_SLOT, count};
    return atomic_compare_exchange_strong(claim, &held, fresh) ? fresh.first_slot : held.first_slot;
}

/* All of a chunk leads to one slot. */
static struct entry single_entry(int64_t slot, uintptr_t start) {
    return (struct entry){.bias = (uint64_t)slot << FRACTION_BITS, .origin = start};
}

/* A slot that crosses a chunk's edge has a number in each chunk. */
static struct entry class_entry(uintptr_t chunk, uintptr_t block, size_t slot_bytes) {
    int64_t first_slot = claim_slots(chunk, (uint32_t)(CHUNK_BYTES / slot_bytes + 2));
    if (first_slot == UNLISTED_SLOT) return single_entry(UNLISTED_SLOT, 0);
    uint64_t into_slot = (chunk + slot_bytes - block % slot_bytes) % slot_bytes;
    uint64_t reciprocal = ((uint64_t)1 << FRACTION_BITS) / slot_bytes + 1;
    uint64_t fraction = (into_slot << FRACTION_BITS) / slot_bytes + 1;
    return (struct entry){
        .reciprocal = reciprocal,
        .bias = ((uint64_t)first_slot << FRACTION_BITS) + fraction - chunk * reciprocal,
        .slot_bytes = slot_bytes,
        .origin = chunk - into_slot - (uint64_t)first_slot * slot_bytes,
    };
}

/* The size goes last, since it tells other threads that the rest is there. */
static NOINLINE void describe_chunk(uintptr_t chunk, uintptr_t block, size_t slot_bytes) {
    struct entry *entry = entry_of(chunk), wanted = class_entry(chunk, block, slot_bytes);
    entry->origin = wanted.origin;
    entry->bias = wanted.bias;
    entry->reciprocal = wanted.reciprocal;
    __atomic_store_n(&entry->slot_bytes, wanted.slot_bytes, __ATOMIC_RELEASE);
}

INLINE bool describes(const struct entry *entry, uintptr_t address, uintptr_t block,
                      size_t slot_bytes) {
    return __atomic_load_n(&entry->slot_bytes, __ATOMIC_ACQUIRE) == slot_bytes &&
           slot_of(entry, address) * slot_bytes + entry->origin == block;
}

INLINE void enter_slot(uintptr_t block, size_t size, size_t slot_bytes) {
    for (uintptr_t at = block; at < block + slot_bytes; at = chunk_of(at) + CHUNK_BYTES) {
        const struct entry *entry = entry_of(at);
        if (UNLIKELY(!describes(entry, at, block, slot_bytes))) {
            describe_chunk(chunk_of(at), block, slot_bytes);
        }
        set_end(slot_of(entry, at), block + size);
    }
}

INLINE bool is_in_large_block(uintptr_t address, uintptr_t block) {
    const struct entry *entry = entry_of(address);
    return entry->slot_bytes == 0 && entry->origin == block;
}

/* A large block's addresses may go back to the kernel, and then belong to anyone. */
static void forget_chunks(uintptr_t chunk, uintptr_t block) {
    for (; is_in_large_block(chunk, block); chunk += CHUNK_BYTES) {
        *entry_of(chunk) = (struct entry){0};
    }
}

/* It works back from the end, so that a resize visits only the chunks that change. */
static NOINLINE void enter_large_block(uintptr_t block, size_t size) {
    int64_t slot = claim_slots(chunk_of(block), 1);
    uintptr_t last = chunk_of(block + size);
    forget_chunks(last + CHUNK_BYTES, block);
    for (uintptr_t chunk = last; chunk >= chunk_of(block); chunk -= CHUNK_BYTES) {
        if (is_in_large_block(chunk, block)) break;
        *entry_of(chunk) = single_entry(slot, block);
    }
    set_end(slot, block + size);
}

void directory_enter(const void *block, size_t size, size_t slot_bytes) {
    if (UNLIKELY(!redoubt_directory.ends)) open_directory();
    if (LIKELY(slot_bytes)) {
        enter_slot((uintptr_t)block, size, slot_bytes);
    } else {
        enter_large_block((uintptr_t)block, size);
    }
}

void directory_remove(const void *pointer) {
    uintptr_t block = (uintptr_t)pointer, slot_bytes = entry_of(block)->slot_bytes;
    if (UNLIKELY(!slot_bytes)) forget_chunks(chunk_of(block), block);
    for (uintptr_t at = block; at < block + slot_bytes; at = chunk_of(at) + CHUNK_BYTES) {
        set_end(slot_of(entry_of(at), at), 0);
    }
}
