/* The timed part: the calls, and a write to each page that the program wrote. */
#define _GNU_SOURCE
#include <malloc.h>

#include "replayer.h"
#include "../operators.h"

__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

static size_t page;
static int64_t clock_cost_ns;

void prepare_to_perform(void) {
    page = (size_t)getpagesize();
    clock_cost_ns = INT64_MAX;
    for (int i = 0; i < 100; i++) {
        int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
        clock_cost_ns = LEAST(clock_cost_ns, cost);
    }
}

#define CALL_NEW(event, name, parameters, arguments, ...) case event: return name arguments;
#define CALL_DELETE(event, name, parameters, arguments) case event: name arguments; return NULL;

/* Returns the block as it is after the call. */
static inline void *call(const struct step *step, void *block) {
    size_t size = step->size, to = (size_t)1 << step->alignment_log;
    void *tag = &page;
    switch (step->event) {
    case EVENT_malloc: return malloc(size);
    case EVENT_calloc: return calloc(1, size);
    case EVENT_realloc_null: return realloc(NULL, size);
    case EVENT_valloc: return valloc(size);
    case EVENT_pvalloc: return pvalloc(size);
    case EVENT_posix_memalign: return posix_memalign(&block, to, size) ? NULL : block;
    case EVENT_aligned_alloc: return aligned_alloc(to, size);
    case EVENT_memalign: return memalign(to, size);
    case EVENT_realloc: return realloc(block, size);
    case EVENT_reallocarray: return reallocarray(block, 1, size);
    case EVENT_free:
    case EVENT_free_null: free(block); return NULL;
    case EVENT_free_sized: free_sized ? free_sized(block, size) : free(block); return NULL;
    case EVENT_free_aligned_sized:
        free_aligned_sized ? free_aligned_sized(block, to, size) : free(block);
        return NULL;
    case EVENT_usable_size: malloc_usable_size(block); return block;
    case EVENT_trim: malloc_trim(size); return NULL;
    EACH_NEW(CALL_NEW)
    EACH_DELETE(CALL_DELETE)
    default: return block;
    }
}

/* Never zero, and seldom the same for two blocks. */
static inline char mark_of(const struct step *step) { return (char)(step->slot | 0x80); }

static inline void perform_step(const struct step *step) {
    volatile char *block = process.blocks[step->slot];
    if (step->write_from && *block != mark_of(step)) fail("a live block lost its contents");
    block = call(step, (void *)block);
    if (step->slot) process.blocks[step->slot] = (void *)block;
    if (!step->write_to) return;
    if (!block) fail("the allocator returned NULL for %zu bytes", (size_t)step->size);
    if (step->write_to <= step->write_from) return;
    for (size_t i = step->write_from; i < step->write_to; i += page) block[i] = mark_of(step);
    block[step->write_to - 1] = mark_of(step);
}

void perform(const struct worker *worker) {
    if (!process.steps[worker->first].event) return replay_child();
    if (only_checking) return;
    int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned i = worker->first; i; i = process.steps[i].next) perform_step(&process.steps[i]);
    int64_t taken = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began - clock_cost_ns;
    ADD(&figures->allocator_ns, MOST(taken, 1));
}
