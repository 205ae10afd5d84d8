/* Spare pages. A freed large block's address stays inaccessible, but its pages need not be thrown
   away: they are cleared and moved under the next block, which saves a fault on each. Every run
   that is moved stays a mapping of its own, so a window records its block's pieces. */
#ifndef REDOUBT_SPARE_H
#define REDOUBT_SPARE_H

#include "windows.h"

void spare_init(void);

/* Backs the start of a new block with spare pages, as far as they go. */
void spare_lend(struct window *window, size_t length);

/* Keeps what is worth keeping of a block that is about to be closed. */
void spare_collect(struct window *window, size_t length);

/* For realloc: gives a new block the first `length` bytes of an old one. Pages move where they can,
   and none is made resident that was not. */
void spare_transfer(struct window *to, const struct window *from, size_t length);

/* Unmaps about `wanted` bytes, and says how many. */
size_t spare_trim(size_t wanted);
size_t spare_bytes(void);

void spare_each_lock(lock_action *action);

#endif
