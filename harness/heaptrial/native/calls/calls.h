/* A sequence of allocator calls, as data. Deleting any of its lines leaves a valid sequence. */
#ifndef HEAPTRIAL_CALLS_H
#define HEAPTRIAL_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* From here the machine refuses, unless it has five levels of page tables. */
#define UNLIKELY_BYTES ((size_t)1 << 48)

#define MAX_CALLS 256
#define MAX_SLOTS (1u << 18)
#define MAX_THREADS 8
#define MOST_CONTENDERS 40
#define CONTENDER_SLOTS (MAX_SLOTS / 64)

enum trait {
    ALLOCATES = 1 << 0,
    RESIZES = 1 << 1,
    RELEASES = 1 << 2,
    MEASURES = 1 << 3,
    ADMINISTERS = 1 << 4, /* a function that takes no block */
    BUSY = 1 << 5,
    OPENS = 1 << 6, /* governs the lines up to its `end`, or up to the last */
    ALIGNED = 1 << 7,
    PAGED = 1 << 8,
    PRODUCT = 1 << 9,
    CXX = 1 << 10,
    ARRAY = 1 << 11,
    SIZED = 1 << 12,
    NOTHROW = 1 << 13,
    DISTURBS = 1 << 14, /* at the point that a sweep has come to; see programs/sweep.h */
    LIMITS = 1 << 15,
    PROBES = 1 << 16,
};
#define TAKES_BLOCK (ALLOCATES | RESIZES | RELEASES | MEASURES)

#define OPERATORS(X, kind, traits) \
    X(kind, traits) X(kind##_nothrow, traits | NOTHROW) \
    X(kind##_aligned, traits | ALIGNED) X(kind##_aligned_nothrow, traits | ALIGNED | NOTHROW)
#define DELETES(X, kind, traits) \
    OPERATORS(X, kind, traits) \
    X(kind##_sized, traits | SIZED) X(kind##_sized_aligned, traits | SIZED | ALIGNED)

#define OPS(X) \
    X(malloc, ALLOCATES) X(calloc, ALLOCATES | PRODUCT) \
    X(aligned_alloc, ALLOCATES | ALIGNED) X(posix_memalign, ALLOCATES | ALIGNED) \
    X(memalign, ALLOCATES | ALIGNED) X(valloc, ALLOCATES | PAGED) X(pvalloc, ALLOCATES | PAGED) \
    X(realloc, RESIZES) X(reallocarray, RESIZES | PRODUCT) \
    X(free, RELEASES) X(free_sized, RELEASES | SIZED) \
    X(free_aligned_sized, RELEASES | SIZED | ALIGNED) \
    OPERATORS(X, new, ALLOCATES | CXX) OPERATORS(X, new_array, ALLOCATES | CXX | ARRAY) \
    DELETES(X, delete, RELEASES | CXX) DELETES(X, delete_array, RELEASES | CXX | ARRAY) \
    X(malloc_usable_size, MEASURES) /* from then on, every usable byte is the program's */ \
    X(malloc_trim, ADMINISTERS) X(mallopt, ADMINISTERS) /* mallopt(extra, size) */ \
    X(mallinfo, ADMINISTERS) X(mallinfo2, ADMINISTERS) \
    X(malloc_info, ADMINISTERS) X(malloc_stats, ADMINISTERS) \
    /* Each starts a thread that allocates `count` sizes in turn, and frees the others' blocks. */ \
    X(busy_malloc, BUSY) X(busy_calloc, BUSY) X(busy_realloc, BUSY) \
    X(busy_aligned, BUSY | ALIGNED) X(busy_threads, BUSY) /* a new thread for each block */ \
    X(await, 0)  /* until busy threads have made `count` more blocks */ \
    /* First line only: blocks are written for `size` bytes at each end, and sparsely between \
       unless `extra`. */ \
    X(touch, 0) \
    X(atfork, 0) /* from now on, fork handlers allocate and free `size` bytes */ \
    X(pause, 0)  /* for `size` milliseconds */ \
    X(leave, 0)  /* the thread returns, and makes its later calls from a key's destructor */ \
    X(join, 0)   /* the thread ends; a later line for it starts another */ \
    X(repeat, OPENS) X(fork, OPENS) /* `count` times; who forks is the child's thread 0 */ \
    X(screen, OPENS) /* repeats while the process grows; `size` ms longer than usual */ \
    X(cycle, OPENS)  /* windows of `count` rounds; none may add `size` bytes of measure `extra` */ \
    X(end, 0) \
    X(start, 0) X(detach, 0) /* the thread starts, and calls nothing; it ends, detached */ \
    X(strerror, 0) /* glibc frees this text after the last of the thread's destructors */ \
    X(malloc_object_size, MEASURES) \
    X(new_handler, 0) /* its second call lifts a refusal, and its third removes it and throws */ \
    X(refuse, DISTURBS) /* `count` system calls in a row, of the kinds in `extra` */ \
    /* Each point of the sweep leaves `size` more bytes, or mappings, to spare. */ \
    X(limit_address_space, DISTURBS | LIMITS) X(limit_data, DISTURBS | LIMITS) \
    X(limit_locked, DISTURBS | LIMITS) X(limit_mappings, DISTURBS | LIMITS) \
    X(lift, 0) /* ends a refusal or a limit */ \
    /* Each allocates blocks of `size` of its own. Guards are sought before them if `extra`. */ \
    X(check_guards, PROBES) X(check_quarantine, PROBES) X(check_wiping, PROBES) \
    X(check_purging, PROBES) \
    /* The line after its `end` is stopped halfway, and meanwhile this thread runs the lines \
       between, and then exits if `extra`. */ \
    X(preempt, OPENS | DISTURBS) \
    /* `size` new threads at once, detached if `extra`, `count` times each, in slots of their own. */ \
    X(contend, OPENS)

#define AS_OP(name, traits) OP_##name,
enum op { OPS(AS_OP) OP_OWN /* and above: left to hooks.perform */ };

/* `count` real calls. The i-th is on blocks[slot + i * stride], with size + i * step. An empty
   slot is NULL, and allocating into a full one abandons its block. */
struct call {
    uint16_t op, thread;
    uint32_t slot, count, stride;
    size_t size, step;
    size_t extra; /* the alignment, or a product's other factor */
};

struct sequence {
    size_t length;
    struct call calls[MAX_CALLS];
};

static inline unsigned traits_of(unsigned op) {
#define AS_TRAITS(name, traits) traits,
    static const unsigned traits[] = {OPS(AS_TRAITS)};
    return op < OP_OWN ? traits[op] : 0;
}

/* The first op with exactly these traits. */
static inline uint16_t op_with(unsigned traits) {
    uint16_t op = 0;
    while (op < OP_OWN && traits_of(op) != traits) op++;
    return op;
}

static inline uint32_t last_slot(const struct call *call) {
    return call->slot + (call->count - 1) * call->stride;
}

/* Whether their ranges of slots meet. */
static inline bool share_slots(const struct call *one, const struct call *other) {
    return traits_of(one->op) & TAKES_BLOCK && traits_of(other->op) & TAKES_BLOCK &&
           one->slot <= last_slot(other) && other->slot <= last_slot(one);
}

/* The first line with the trait, or the sequence's length. */
static inline size_t line_with(const struct sequence *sequence, unsigned trait) {
    size_t at = 0;
    while (at < sequence->length && !(traits_of(sequence->calls[at].op) & trait)) at++;
    return at;
}

static inline bool has_trait(const struct sequence *sequence, unsigned trait) {
    return line_with(sequence, trait) < sequence->length;
}

static inline bool has_op(const struct sequence *sequence, unsigned op) {
    for (size_t at = 0; at < sequence->length; at++) {
        if (sequence->calls[at].op == op) return true;
    }
    return false;
}

#ifndef __cplusplus
/* False for an optional function that malloc's library lacks. */
bool is_provided(unsigned op);
bool is_beside_malloc(void *function);

/* The largest request of each size class, as far as malloc_usable_size shows them. */
size_t find_class_edges(size_t *edges, size_t most);

/* Makes the sequence as short and plain as `still` allows. */
void shrink(struct sequence *, bool (*still)(const struct sequence *, void *), void *context);

/* To standard output, without allocating. */
__attribute__((format(printf, 1, 2))) void print(const char *format, ...);
void print_calls(const struct sequence *);
const char *op_name(unsigned op);
#endif

#endif
