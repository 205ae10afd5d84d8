/* What is known of the block at each address. Neighbouring blocks lie side by side here too, and
   only the pages that are used take memory. */
#ifndef HEAPTRIAL_COLLECTOR_BLOCKS_H
#define HEAPTRIAL_COLLECTOR_BLOCKS_H

#include "../table.h"

#define BLOCK_SPACING 32 /* glibc's least */
#define BLOCKS_A_ROW 512
#define ROWS_A_REGION 4096
#define REGION_BUCKETS 1024

/* Its number, then the thread that made it, then UNSEEN. Zero means no block. */
typedef uint64_t block;
#define NUMBER_SHIFT 16
#define UNSEEN 1 /* it is sparse, and nothing has said yet how much of it is written */

struct region {
    struct region *next;
    uint64_t key;
    bool row_is_used[ROWS_A_REGION];
    block rows[ROWS_A_REGION][BLOCKS_A_ROW];
};

struct blocks {
    struct region *buckets[REGION_BUCKETS];
};

#define EACH_REGION(all, region) \
    for (unsigned bucket = 0; bucket < REGION_BUCKETS; bucket++) \
        for (struct region *region = (all)->buckets[bucket]; region; region = region->next)

static inline struct region *add_region(struct blocks *all, uint64_t key) {
    struct region *region = mmap(NULL, sizeof *region, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED) out_of_memory();
    region->key = key;
    region->next = all->buckets[key % REGION_BUCKETS];
    return all->buckets[key % REGION_BUCKETS] = region;
}

static inline block *block_at(struct blocks *all, uint64_t address) {
    uint64_t index = address / BLOCK_SPACING, row = index / BLOCKS_A_ROW, key = row / ROWS_A_REGION;
    struct region *region = all->buckets[key % REGION_BUCKETS];
    while (__builtin_expect(region && region->key != key, 0)) region = region->next;
    if (__builtin_expect(!region, 0)) region = add_region(all, key);
    region->row_is_used[row % ROWS_A_REGION] = true;
    return (block *)region->rows + index % (ROWS_A_REGION * BLOCKS_A_ROW);
}

/* For a child. What its parent has not seen is not for it to answer for. */
static inline void copy_blocks(struct blocks *to, const struct blocks *from) {
    EACH_REGION(from, region) {
        struct region *copy = add_region(to, region->key);
        for (unsigned row = 0; row < ROWS_A_REGION; row++)
            if ((copy->row_is_used[row] = region->row_is_used[row]))
                for (unsigned i = 0; i < BLOCKS_A_ROW; i++)
                    copy->rows[row][i] = region->rows[row][i] & ~(block)UNSEEN;
    }
}

static inline void drop_blocks(struct blocks *all) {
    for (unsigned bucket = 0; bucket < REGION_BUCKETS; bucket++) {
        for (struct region *region; (region = all->buckets[bucket]);) {
            all->buckets[bucket] = region->next;
            munmap(region, sizeof *region);
        }
    }
}

#endif
