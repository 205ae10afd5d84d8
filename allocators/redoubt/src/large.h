/* Blocks that are too long, or too strictly aligned, for a size class. They start on a page. */
#ifndef REDOUBT_LARGE_H
#define REDOUBT_LARGE_H

#include "claim.h"
#include "windows.h"

/* Always zeroed. */
void *large_allocate(size_t size, size_t alignment, enum kind kind);
void large_free(struct window *window, char *block, struct claim claim);

/* Refuses a pointer that is not the start of the window's live block. */
bool large_is_live(const struct window *window, const char *block);

/* Resizes a live block where it lies, if its window suits the new size. */
bool large_resize(struct window *window, size_t size);

/* Gives a live block a new window, for a new size that is large too. NULL leaves it as it was. */
void *large_move(struct window *window, size_t size);

size_t large_count(void);
size_t large_bytes(void);

#endif
