/* Addresses for large blocks. Each gets a window of its own, a power of two in size and at least
   twice as long as the block. Windows come in groups of one size, so a block's record is found by
   arithmetic too. A block too long for that gets a run of whole regions, which can stretch. */
#ifndef REDOUBT_WINDOWS_H
#define REDOUBT_WINDOWS_H

#include "regions.h"

#define MOST_PIECES 4

struct window {
    char *_Atomic block;
    _Atomic size_t size;
    _Atomic enum kind kind;
    bool is_candidate; /* the sweep under way has found no pointer to it yet */
    /* A plain window is always open, and costs no mapping. Others are closed around the block. */
    bool is_plain;
    bool is_page_aligned; /* as asked for by the program */
    uint8_t shift;
    uint8_t piece_count; /* see spare.h */
    /* In a group's first record: its windows, those that are taken, and those that are given up. */
    uint16_t group_count, taken_count, dropped_count;
    size_t pieces[MOST_PIECES];
    char *start;
    size_t length;
    struct window *next;
};

INLINE bool is_large(unsigned tag) { return tag >= TAG_LARGE; }

INLINE struct window *window_in(region_t region, const void *address) {
    struct window *first = (struct window *)region_metadata(region);
    size_t offset = (uintptr_t)address - (uintptr_t)first->start;
    return first + (offset >> (region_tag(region) - TAG_LARGE));
}

void windows_init(void);
void windows_seed(void);

/* A window, with `block` set to a place where `length` bytes fit between guards; or NULL. */
struct window *window_take(size_t length, size_t alignment);

/* Makes room, if it can, for the window's block to be `length` bytes long. */
bool window_stretch(struct window *window, size_t length);
/* Under a limit on addresses, gives up those that a block of `length` bytes no longer needs. */
void window_shorten(struct window *window, size_t length);

/* Notes that a window's block is gone, and with it the mappings that guarded it. */
void window_uncount(const struct window *window);

/* Takes back a window that has been emptied: through the quarantine, or at once. */
void window_retire(struct window *window);
void window_release(struct window *window);

struct window *windows_take_quarantined(void);
size_t windows_quarantined_span(void);
void windows_drain(void);

/* Unmaps the groups that have no window taken. */
void windows_release_regions(void);

void windows_each_lock(lock_action *action);

#endif
