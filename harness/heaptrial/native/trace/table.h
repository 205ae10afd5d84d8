/* Gives each key a small number, its slot, for as long as the key is in the table. Its memory
   follows the most keys held at once, and never comes from the allocator under test. */
#ifndef HEAPTRIAL_TRACE_TABLE_H
#define HEAPTRIAL_TRACE_TABLE_H

#include <sys/mman.h>

#include "system.h"

_Noreturn void out_of_memory(void);

/* Wholly resident, so that its share of the RSS is known. */
struct space {
    void *base;
    size_t bytes;
};

static inline void *grown(struct space *space, size_t bytes) {
    if (bytes <= space->bytes) return space->base;
    size_t page = (size_t)getpagesize();
    bytes = (bytes + page - 1) & -page;
    char *base = space->base
        ? mremap(space->base, space->bytes, bytes, MREMAP_MAYMOVE)
        : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) out_of_memory();
    if (madvise(base + space->bytes, bytes - space->bytes, MADV_POPULATE_WRITE) != 0)
        memset(base + space->bytes, 0, bytes - space->bytes);
    *space = (struct space){base, bytes};
    return base;
}

/* The start of whatever a table holds. Slot 0 means none, and a key is never 0. */
struct node {
    uint64_t key;
    uint32_t next;
};

struct table {
    struct space nodes, buckets;
    uint32_t node_bytes, slots, spare, mask, count;
};

static inline void *node_at(const struct table *table, uint32_t slot) {
    return (char *)table->nodes.base + (size_t)slot * table->node_bytes;
}

/* Neighbouring keys get neighbouring buckets, which spares the cache. */
static inline uint32_t *bucket_of(const struct table *table, uint64_t key) {
    uint64_t hash = key + ((key >> 9) * 0x9e3779b97f4a7c15u >> 32);
    return (uint32_t *)table->buckets.base + (hash & table->mask);
}

static inline void link_slot(struct table *table, uint32_t slot, uint64_t key) {
    struct node *node = node_at(table, slot);
    uint32_t *bucket = bucket_of(table, key);
    node->key = key;
    node->next = *bucket;
    *bucket = slot;
    table->count++;
}

/* Where the key's slot is noted, or else a 0. */
static inline uint32_t *link_to(const struct table *table, uint64_t key) {
    uint32_t *link = bucket_of(table, key);
    for (struct node *node; *link && (node = node_at(table, *link))->key != key;) link = &node->next;
    return link;
}

/* The slot stays taken until it is given back. */
static inline uint32_t unlink_slot(struct table *table, uint32_t *link) {
    uint32_t slot = *link;
    struct node *node = node_at(table, slot);
    *link = node->next;
    node->key = 0;
    table->count--;
    return slot;
}

static inline void give_back(struct table *table, uint32_t slot) {
    ((struct node *)node_at(table, slot))->next = table->spare;
    table->spare = slot;
}

static inline void rehash(struct table *table, uint32_t buckets) {
    size_t bytes = buckets * sizeof(uint32_t);
    memset(grown(&table->buckets, bytes), 0, bytes);
    table->mask = buckets - 1;
    table->count = 0;
    for (uint32_t slot = 1; slot < table->slots; slot++) {
        uint64_t key = ((struct node *)node_at(table, slot))->key;
        if (key) link_slot(table, slot, key);
    }
}

static inline uint32_t insert(struct table *table, uint64_t key) {
    uint32_t slot = table->spare;
    if (slot) {
        table->spare = ((struct node *)node_at(table, slot))->next;
    } else {
        if (table->slots > table->mask / 2) rehash(table, (table->mask + 1) * 4);
        slot = table->slots++;
        size_t bytes = (size_t)table->slots * table->node_bytes;
        if (bytes > table->nodes.bytes) grown(&table->nodes, bytes + bytes / 4);
    }
    link_slot(table, slot, key);
    return slot;
}

static inline struct table new_table(uint32_t node_bytes) {
    struct table table = {.node_bytes = node_bytes, .slots = 1};
    grown(&table.nodes, node_bytes);
    rehash(&table, 1024);
    return table;
}

static inline void drop_table(struct table *table) {
    munmap(table->nodes.base, table->nodes.bytes);
    munmap(table->buckets.base, table->buckets.bytes);
}

#endif
