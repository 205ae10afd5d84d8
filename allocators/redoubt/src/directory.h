/* Tells redoubt-bounds (../bounds) where live blocks lie. `slot_bytes` is 0 for a large block. */
#ifndef REDOUBT_DIRECTORY_H
#define REDOUBT_DIRECTORY_H

#include "common.h"

#if REDOUBT_BOUNDS
void directory_enter(const void *block, size_t size, size_t slot_bytes);
void directory_remove(const void *block);
#else
#define directory_enter(block, size, slot_bytes) ((void)0)
#define directory_remove(block) ((void)0)
#endif

#endif
