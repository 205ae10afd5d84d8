/* Memory from the kernel, and the budget of mappings that guards may use. */
#ifndef REDOUBT_PAGES_H
#define REDOUBT_PAGES_H

#include "roots.h"

void pages_init(void);

/* These give inaccessible pages, or NULL. */
char *pages_reserve(size_t length, size_t alignment);
char *pages_reserve_near(uintptr_t hint, size_t length); /* at the hint, if the kernel agrees */
char *pages_reserve_at(uintptr_t start, size_t length);

void pages_unmap(char *start, size_t length);
bool pages_open(char *start, size_t length);    /* readable and writable */
void pages_close(char *start, size_t length);   /* given back, and inaccessible */
void pages_discard(char *start, size_t length); /* given back, and zero when next read */
void pages_populate(char *start, size_t length);
bool pages_seal(void *start, size_t length); /* read-only */

/* Replaces open pages by new ones, and so also ends any advice, lock or protection on them. */
bool pages_renew(char *start, size_t length);

/* Reads only the pages that are resident. */
bool pages_are_zero(char *start, size_t length);

/* The lower of the process's limits on addresses and on data, or SIZE_MAX. */
size_t pages_limit(void);

/* Guard markers (Linux 6.13) make open pages inaccessible without splitting their mapping. */
bool pages_mark_guard(char *start, size_t length);
void pages_unmark_guard(char *start, size_t length);

/* Any other guard costs mappings, and those may take up half of vm.max_map_count's default. */
bool mappings_take(size_t count);
void mappings_give_back(size_t count);

#endif
