#include "pages.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "bytes.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

#define MAPPING_BUDGET 32000
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static _Atomic size_t mappings_taken;

/* An emulator may accept advice that it ignores, so see whether the marker replaced the page. */
static bool guard_markers_work(void) {
    char *page = mmap(NULL, roots.page_size, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    *(volatile char *)page = 1;
    bool work = madvise(page, roots.page_size, MADV_GUARD_INSTALL) == 0 &&
                madvise(page, roots.page_size, MADV_GUARD_REMOVE) == 0 &&
                *(volatile char *)page == 0;
    munmap(page, roots.page_size);
    return work;
}

void pages_init(void) {
    roots.page_size = getauxval(AT_PAGESZ);
    roots.has_guard_markers = REDOUBT_GUARD_PAGES && guard_markers_work();
}

char *pages_reserve_near(uintptr_t hint, size_t length) {
    char *start = mmap((void *)hint, length, PROT_NONE, ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

char *pages_reserve_at(uintptr_t start, size_t length) {
    char *mapped = pages_reserve_near(start, length);
    if (mapped == (char *)start) return mapped;
    if (mapped) pages_unmap(mapped, length);
    return NULL;
}

char *pages_reserve(size_t length, size_t alignment) {
    char *mapped = pages_reserve_near(0, length + alignment);
    if (!mapped) return NULL;
    /* The highest place that fits, so that one reservation after another leaves no gap. */
    char *start = align_down(mapped + alignment, alignment);
    pages_unmap(mapped, (size_t)(start - mapped));
    pages_unmap(start + length, (size_t)(mapped + alignment - start));
    return start;
}

void pages_unmap(char *start, size_t length) {
    if (length > 0) munmap(start, length);
}

bool pages_open(char *start, size_t length) {
    return mprotect(start, length, PROT_READ | PROT_WRITE) == 0;
}

void pages_close(char *start, size_t length) {
    if (length == 0) return;
    int access = REDOUBT_GUARD_PAGES ? PROT_NONE : PROT_READ | PROT_WRITE;
    /* This fails only if the program has used up the mappings itself. */
    if (mmap(start, length, access, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        pages_discard(start, length);
    }
}

void pages_discard(char *start, size_t length) {
    /* The kernel refuses for locked pages. */
    if (madvise(start, length, MADV_DONTNEED) != 0) clear_bytes(start, length);
}

void pages_populate(char *start, size_t length) { madvise(start, length, MADV_POPULATE_WRITE); }

bool pages_seal(void *start, size_t length) { return mprotect(start, length, PROT_READ) == 0; }

bool pages_renew(char *start, size_t length) {
    return mmap(start, length, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

bool pages_are_zero(char *start, size_t length) {
    unsigned char resident[256];
    for (size_t pages = length / roots.page_size, count; pages > 0; pages -= count) {
        count = smaller(pages, sizeof resident);
        bool is_known = mincore(start, count * roots.page_size, resident) == 0;
        for (size_t i = 0; i < count; i++, start += roots.page_size) {
            if ((!is_known || resident[i] & 1) && !is_zero(start, roots.page_size)) return false;
        }
    }
    return true;
}

size_t pages_limit(void) {
    struct rlimit addresses = {RLIM_INFINITY, 0}, data = addresses;
    getrlimit(RLIMIT_AS, &addresses);
    getrlimit(RLIMIT_DATA, &data);
    return smaller(addresses.rlim_cur, data.rlim_cur);
}

bool pages_mark_guard(char *start, size_t length) {
    return roots.has_guard_markers && madvise(start, length, MADV_GUARD_INSTALL) == 0;
}

void pages_unmark_guard(char *start, size_t length) {
    if (roots.has_guard_markers) madvise(start, length, MADV_GUARD_REMOVE);
}

bool mappings_take(size_t count) {
    if (atomic_fetch_add(&mappings_taken, count) + count <= MAPPING_BUDGET) return true;
    mappings_give_back(count);
    return false;
}

void mappings_give_back(size_t count) { atomic_fetch_sub(&mappings_taken, count); }
