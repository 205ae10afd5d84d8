/* What compiled checks and the library agree on: the directory, which leads from a pointer to the
   bounds of its block by arithmetic on the pointer and its size class.

       entry = entries[pointer >> CHUNK_SHIFT]
       slot  = (pointer * entry.reciprocal + entry.bias) >> FRACTION_BITS      signed, wrapping
       start = slot * entry.slot_bytes + entry.origin
       end   = ends[slot]

   An entry of zeroes gives slot 0, whose bounds hold every address. So a pointer from outside the
   heap needs no branch. The heap's slots count down from -1: their ends lie below the directory. */
#ifndef REDOUBT_BOUNDS_LAYOUT_H
#define REDOUBT_BOUNDS_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#define CHUNK_SHIFT 16
#define CHUNK_COUNT ((uint64_t)1 << (48 - CHUNK_SHIFT))
#define FRACTION_BITS 34

struct entry {
    uint64_t reciprocal, bias, slot_bytes, origin;
};

/* From `redoubt_directory`, the address of ends[0], to the first entry. */
#define ENTRIES_OFFSET 64

/* What a program does with a pointer. One check may stand for several uses. */
enum { USE_ESCAPE = 0, USE_READ = 1, USE_WRITE = 2 };

#define DIRECTORY_SYMBOL "redoubt_directory"
#define CHECK_SYMBOL "redoubt_check_access"

#endif
