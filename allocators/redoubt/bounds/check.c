/* Has the last word when a compiled check fails. The bounds that the check used may be older than
   a realloc, so only the allocator's own records can stop the program. */
#include "../src/common.h"

#include "../include/redoubt.h"
#include "../src/report.h"
#include "layout.h"

static const char *const outside[] = {
    [USE_ESCAPE] = "a pointer escapes from the bounds of its block",
    [USE_READ] = "read outside the bounds of the block",
    [USE_WRITE] = "write outside the bounds of the block",
    [USE_READ | USE_WRITE] = "read or write outside the bounds of the block",
};

static const char *const not_live[] = {
    [USE_READ] = "read through a pointer to no live block",
    [USE_WRITE] = "write through a pointer to no live block",
    [USE_READ | USE_WRITE] = "read or write through a pointer to no live block",
};

EXPORT void redoubt_check_access(const void *origin, const void *pointer, size_t length, int use) {
    size_t size = redoubt_size(origin);
    if (size == SIZE_MAX || (use != USE_ESCAPE && length == 0)) return;
    const void *start = redoubt_base(origin);
    if (!start) {
        /* Programs compute with old pointers, to move them over to what realloc returned. */
        if (use == USE_ESCAPE) return;
        fatal(not_live[use], pointer);
    }
    size_t offset = (uintptr_t)pointer - (uintptr_t)start;
    if (offset > size) fatal(outside[use], pointer);
    if (length > size - offset) fatal(outside[use], (const char *)start + size);
}
