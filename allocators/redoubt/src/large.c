#include "large.h"

#include "bytes.h"
#include "canary.h"
#include "directory.h"
#include "footprint.h"
#include "pages.h"
#include "process.h"
#include "spare.h"
#include "sweep.h"

/* Small enough that no sum of sizes wraps. */
#define MAX_SIZE (SPAN_BYTES / 2)

static _Atomic size_t live_count, live_bytes;

/* Where a guard page is certain, a block that fills its last page needs no canary. */
static size_t open_length(const struct window *window, size_t size) {
    bool is_guarded = REDOUBT_GUARD_PAGES && (!window->is_plain || roots.has_guard_markers);
    return round_up(size + (is_guarded ? 0 : CANARY_BYTES), roots.page_size);
}

static size_t canary_length(const struct window *window, size_t size) {
    return smaller(CANARY_BYTES, open_length(window, size) - size);
}

static void write_canary(const struct window *window, size_t size) {
    char *end = PEEK(&window->block) + size;
    uint64_t canary = canary_key(end);
    copy_bytes(end, &canary, canary_length(window, size));
}

static void check_canary(const struct window *window, size_t size) {
    char *block = PEEK(&window->block);
    uint64_t canary = canary_key(block + size);
    if (memcmp(block + size, &canary, canary_length(window, size)) != 0) {
        fatal("write past the end of the block", block);
    }
}

static bool open_block(struct window *window, size_t length, bool wants_pages) {
    char *block = PEEK(&window->block);
    if (window->is_plain) {
        pages_unmark_guard(block, length);
        /* Where it could not be guarded, a dangling pointer may have written to it. */
        pages_discard(block, length);
        pages_mark_guard(block - roots.page_size, roots.page_size);
        pages_mark_guard(block + length, roots.page_size);
        return true;
    }
    if (!REDOUBT_GUARD_PAGES) pages_discard(block, length);
    if (wants_pages) spare_lend(window, length);
    return pages_open(block, length);
}

static void close_pages(const struct window *window, char *start, size_t length) {
    if (!window->is_plain) {
        pages_close(start, length);
        return;
    }
    if (!pages_renew(start, length)) pages_discard(start, length);
    pages_mark_guard(start, length);
}

static struct window *allocate(size_t size, size_t alignment, enum kind kind, bool wants_pages) {
    if (size > MAX_SIZE || alignment > MAX_SIZE) return NULL;
    struct window *window = window_take(round_up(size + CANARY_BYTES, roots.page_size), alignment);
    if (!window) return NULL;
    if (!open_block(window, open_length(window, size), wants_pages)) {
        pages_close(PEEK(&window->block), open_length(window, size));
        window_uncount(window);
        window_release(window);
        return NULL;
    }
    write_canary(window, size);
    POKE(&window->size, size);
    PUBLISH(&window->kind, kind);
    directory_enter(PEEK(&window->block), size, 0);
    live_count++;
    live_bytes += size;
    return window;
}

static void *outcome(const struct window *window, int caller_errno) {
    if (window) footprint_grew(0);
    errno = window ? caller_errno : ENOMEM;
    return window ? PEEK(&window->block) : NULL;
}

void *large_allocate(size_t size, size_t alignment, enum kind kind) {
    int caller_errno = errno;
    process_init();
    struct window *window = allocate(size, alignment, kind, true);
    if (!window && footprint_relieve(larger(size, alignment))) {
        window = allocate(size, alignment, kind, true);
    }
    return outcome(window, caller_errno);
}

bool large_is_live(const struct window *window, const char *block) {
    bool is_live = ACQUIRE(&window->kind) != NOT_LIVE, is_start = PEEK(&window->block) == block;
    if (!is_live || !is_start) refuse(block, is_start);
    return is_live && is_start;
}

void large_free(struct window *window, char *block, struct claim claim) {
    if (!large_is_live(window, block)) return;
    enum kind kind = atomic_exchange(&window->kind, NOT_LIVE);
    if (kind == NOT_LIVE) {
        refuse(block, true);
        return;
    }
    size_t size = PEEK(&window->size), length = open_length(window, size);
    check_claim(claim, block, kind, size);
    check_canary(window, size);
    directory_remove(block);
    live_count--;
    live_bytes -= size;

    int caller_errno = errno;
    if (!window->is_plain) spare_collect(window, length);
    close_pages(window, block, length);
    window_uncount(window);
    window_retire(window);
    if (REDOUBT_SWEEP) sweep_if_due();
    errno = caller_errno;
}

static bool extend(const struct window *window, char *end, size_t added) {
    if (REDOUBT_GUARD_PAGES && !window->is_plain) return pages_open(end, added);
    pages_unmark_guard(end, added);
    pages_discard(end, added);
    pages_mark_guard(end + added, roots.page_size);
    return true;
}

bool large_resize(struct window *window, size_t size) {
    char *block = PEEK(&window->block);
    if (size <= MAX_SMALL_SIZE || size > MAX_SIZE) return false;
    size_t old_size = PEEK(&window->size);
    size_t old_length = open_length(window, old_size), length = open_length(window, size);
    check_canary(window, old_size);

    int caller_errno = errno;
    bool fits = length <= old_length || (window_stretch(window, length) &&
                                         extend(window, block + old_length, length - old_length));
    if (length < old_length) close_pages(window, block + length, old_length - length);
    window_shorten(window, fits ? length : old_length);
    errno = caller_errno;
    if (!fits) return false;
    size_t kept = smaller(size, old_size);
    clear_bytes(block + kept, smaller(old_size + canary_length(window, old_size), length) - kept);
    write_canary(window, size);
    POKE(&window->size, size);
    directory_enter(block, size, 0);
    live_bytes += size - old_size;
    if (length > old_length) footprint_grew(0);
    errno = caller_errno;
    return true;
}

void *large_move(struct window *window, size_t size) {
    int caller_errno = errno;
    char *block = PEEK(&window->block);
    struct window *moved = allocate(size, MIN_ALIGNMENT, BY_MALLOC, false);
    if (!moved && footprint_relieve(larger(excess(size, PEEK(&window->size)), REGION_BYTES))) {
        /* Under a limit, there may now be room for the growth, but not for a second block. */
        errno = caller_errno;
        if (large_resize(window, size)) return block;
        moved = allocate(size, MIN_ALIGNMENT, BY_MALLOC, false);
    }
    if (moved) {
        spare_transfer(moved, window, smaller(size, PEEK(&window->size)));
        large_free(window, block, unsized(BY_MALLOC));
    }
    return outcome(moved, caller_errno);
}

size_t large_count(void) { return PEEK(&live_count); }
size_t large_bytes(void) { return PEEK(&live_bytes); }
