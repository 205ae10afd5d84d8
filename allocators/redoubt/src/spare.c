#include "spare.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bytes.h"
#include "pages.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4 /* Linux 5.7 */
#endif

#define MOST_SPARE_BYTES (8 * MIB)
#define MOST_RUNS 32
#define LEAST_RUN_BYTES (64 * KIB)

struct run {
    char *start;
    size_t length;
};

struct spare {
    lock_t lock;
    struct run runs[MOST_RUNS];
    size_t count;
    _Atomic size_t bytes;
};

void spare_init(void) { roots.spare = metadata_require(sizeof *roots.spare); }

static char *move_pages(char *from, size_t length, int flags, char *to) {
    return (char *)syscall(SYS_mremap, from, length, length, MREMAP_MAYMOVE | flags, to);
}

static bool is_better(struct run one, struct run other, size_t wanted) {
    if (other.length < wanted) return one.length > other.length;
    return one.length >= wanted && one.length < other.length;
}

/* The shortest run that is long enough, or else the longest. */
static struct run take_run(size_t wanted) {
    struct spare *spare = roots.spare;
    struct run taken = {NULL, 0};
    lock(&spare->lock);
    if (spare->count > 0) {
        struct run *best = spare->runs;
        for (struct run *run = spare->runs; run < spare->runs + spare->count; run++) {
            if (is_better(*run, *best, wanted)) best = run;
        }
        taken = *best;
        if (best->length >= wanted + LEAST_RUN_BYTES) {
            taken.length = wanted;
            *best = (struct run){best->start + wanted, best->length - wanted};
        } else {
            *best = spare->runs[--spare->count];
        }
        spare->bytes -= taken.length;
    }
    unlock(&spare->lock);
    return taken;
}

void spare_lend(struct window *window, size_t length) {
    char *next = PEEK(&window->block);
    while (length >= LEAST_RUN_BYTES && window->piece_count < MOST_PIECES) {
        struct run run = take_run(length);
        if (!run.start) return;
        size_t used = smaller(run.length, length);
        if (move_pages(run.start, used, MREMAP_FIXED, next) == MAP_FAILED) {
            pages_unmap(run.start, run.length);
            pages_close(next, used); /* a failed move may have unmapped its target */
            return;
        }
        pages_unmap(run.start + used, run.length - used);
        window->pieces[window->piece_count++] = used;
        next += used;
        length -= used;
    }
}

/* Clearing a page that the program never touched would cost the fault that this is to save. */
static size_t resident_prefix(char *start, size_t length) {
    unsigned char resident[MOST_SPARE_BYTES / SMALLEST_PAGE];
    if (mincore(start, length, resident) != 0) return 0;
    size_t pages = 0;
    while (pages < length / roots.page_size && resident[pages] & 1) pages++;
    return pages * roots.page_size;
}

/* Runs splinter with use. When there are too many, this returns the shortest. */
static struct run keep_run(struct run run) {
    struct spare *spare = roots.spare;
    lock(&spare->lock);
    spare->bytes += run.length;
    if (spare->count < MOST_RUNS) spare->runs[spare->count++] = (struct run){NULL, 0};
    for (struct run *kept = spare->runs; kept < spare->runs + spare->count; kept++) {
        if (kept->length >= run.length) continue;
        struct run shorter = *kept;
        *kept = run;
        run = shorter;
    }
    spare->bytes -= run.length;
    unlock(&spare->lock);
    return run;
}

/* What the program did to its pages moves with them, and must not reach the next block. */
static bool restore_defaults(char *start, size_t length) {
    /* The first is refused for anything but private, anonymous memory. */
    static const int steps[] = {MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_DOFORK, MADV_DODUMP,
                                MADV_NORMAL};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (madvise(start, length, steps[i]) != 0) return false;
    }
    madvise(start, length, MADV_UNMERGEABLE); /* not every kernel has it */
    bool is_locked = syscall(SYS_msync, start, length, MS_INVALIDATE) != 0;
    return !is_locked && pages_open(start, length);
}

static void collect_piece(char *start, size_t length) {
    length = smaller(length, excess(MOST_SPARE_BYTES, spare_bytes()));
    if (length < LEAST_RUN_BYTES) return;
    length = resident_prefix(start, length);
    if (length < LEAST_RUN_BYTES) return;
    /* The old mapping stays, or another thread's mmap could land in the hole. */
    char *moved = move_pages(start, length, MREMAP_DONTUNMAP, NULL);
    if (moved == MAP_FAILED) return;
    struct run unwanted = {moved, length};
    if (restore_defaults(moved, length)) {
        clear_bytes(moved, length);
        unwanted = keep_run(unwanted);
    }
    pages_unmap(unwanted.start, unwanted.length);
}

/* The block's pieces in turn, and then the fresh pages after them, as far as `left` bytes go. */
static size_t piece_length(const struct window *window, size_t index, size_t left) {
    return index < window->piece_count ? smaller(window->pieces[index], left) : left;
}

void spare_collect(struct window *window, size_t length) {
    /* Programs ask for whole pages in order to set keys and policies that cannot all be undone. */
    if (window->is_page_aligned) return;
    char *next = PEEK(&window->block);
    for (size_t i = 0, piece; length > 0; i++, next += piece, length -= piece) {
        piece = piece_length(window, i, length);
        collect_piece(next, piece);
    }
}

static void copy_written_pages(char *to, const char *from, size_t length) {
    for (size_t at = 0; at < length; at += roots.page_size) {
        size_t part = smaller(roots.page_size, length - at);
        if (part == roots.page_size && is_zero(from + at, part)) continue;
        copy_bytes(to + at, from + at, part);
    }
}

/* Only one piece moves, so that the number of pieces cannot grow with each realloc. */
static struct run move_longest_piece(struct window *to, const struct window *from, size_t length) {
    struct run longest = {PEEK(&from->block), 0}, none = longest;
    for (size_t i = 0, at = 0, piece; at < length; i++, at += piece) {
        piece = piece_length(from, i, length - at);
        if (piece > longest.length) longest = (struct run){none.start + at, piece};
    }
    if (to->is_plain || from->is_plain || longest.length < LEAST_RUN_BYTES) return none;
    size_t before = (size_t)(longest.start - none.start);
    char *target = PEEK(&to->block) + before;
    if (move_pages(longest.start, longest.length, MREMAP_FIXED | MREMAP_DONTUNMAP, target) ==
        MAP_FAILED) {
        /* A failed move may have unmapped its target. */
        if (pages_reserve_at((uintptr_t)target, longest.length)) pages_open(target, longest.length);
        return none;
    }
    if (before > 0) to->pieces[to->piece_count++] = before;
    to->pieces[to->piece_count++] = longest.length;
    to->is_page_aligned |= from->is_page_aligned;
    return longest;
}

void spare_transfer(struct window *to, const struct window *from, size_t length) {
    char *source = PEEK(&from->block), *target = PEEK(&to->block);
    struct run moved = move_longest_piece(to, from, length - length % roots.page_size);
    size_t before = (size_t)(moved.start - source), after = before + moved.length;
    copy_written_pages(target, source, before);
    copy_written_pages(target + after, source + after, length - after);
}

size_t spare_trim(size_t wanted) {
    size_t trimmed = 0;
    wanted = round_up(smaller(wanted, spare_bytes()), LEAST_RUN_BYTES);
    while (trimmed < wanted) {
        struct run run = take_run(wanted - trimmed);
        if (!run.start) break;
        pages_unmap(run.start, run.length);
        trimmed += run.length;
    }
    return trimmed;
}

size_t spare_bytes(void) { return PEEK(&roots.spare->bytes); }

void spare_each_lock(lock_action *action) { action(&roots.spare->lock); }
