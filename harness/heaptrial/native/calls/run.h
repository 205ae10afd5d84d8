/* Runs a sequence in a forked child, and checks it against a model of the heap. */
#ifndef HEAPTRIAL_RUN_H
#define HEAPTRIAL_RUN_H

#include <sys/types.h>

#include "../programs/sweep.h"
#include "calls.h"

/* Each is named for the way in which it is broken. */
#define PROMISES(X) \
    X(crash) X(hang) X(inaccessible) X(overlap) X(contents_changed) X(contents_lost) \
    X(not_zeroed) X(misaligned) X(usable_size_short) X(impossible_served) X(refused) \
    X(errno_not_enomem) X(errno_cleared) X(wrong_error) X(out_parameter_changed) X(new_null) \
    X(memory_growth) X(address_growth) X(silent_stop) X(stays_refused) X(guard_lost) \
    X(quarantine_lost)
/* What the standards allow, and a program may still notice. */
#define ANSWERS(X) \
    X(zero_size_null) X(resize_to_zero_block) X(resize_to_zero_ends) X(odd_size_refused) \
    X(odd_size_ends) X(weak_alignment) X(free_sets_errno) X(success_sets_errno) \
    X(failure_keeps_errno) X(null_stored) X(large_refused) X(alignment_refused) \
    X(forked_child_fails) X(spare_bytes_unsafe) /* only asked here: Python tells them apart */ \
    X(handler_skipped) X(stops_when_refused) X(defence_waived) X(contents_left) \
    X(memory_kept)

#define AS_PROMISE(name) PROMISE_##name,
enum promise {
    PROMISE_none,
    PROMISE_limited, /* a cap or the machine ended the sequence, so it shows nothing */
    PROMISES(AS_PROMISE) ANSWERS(AS_PROMISE) PROMISE_COUNT,
    PROMISE_FIRST_ANSWER = PROMISE_zero_size_null,
};

struct verdict {
    unsigned promise, op;
    size_t at; /* the line, or the sequence's length once it has run out */
    int signal;
    size_t value;
    unsigned setting; /* a digest of the block and the thread, which tells faults apart */
    unsigned site;    /* for a death: a digest of the allocator's words, or else of where it was */
};

struct block {
    unsigned char *pointer; /* stays when the block is freed */
    size_t size, alignment;
    size_t extent; /* the size, or the usable size once that was asked for */
    uint32_t left, right;
    uint8_t tag;
    bool live;
};
extern struct block blocks[MAX_SLOTS];

/* What the child and its parent share. */
struct shared {
    struct {
        struct verdict verdict; /* what ended the sequence */
        struct verdict doing;   /* what a death would now mean */
        bool began, finished;
        bool is_limited; /* by one of the kernel's real limits, just now */
        bool was_preempted, rival_gave_way;
        unsigned site;
        pid_t process;
        unsigned long progress;
        size_t noted_count;
    } run;
    struct verdict noted[48]; /* what the sequence could go on from, once for each promise and op */
    /* These three add up over sequences, until the parent clears them. */
    struct tally {
        uint64_t calls[OP_OWN];
        uint64_t sizes[65]; /* requests, by the number of bits in their size */
        uint64_t asked[PROMISE_COUNT];
    } tally;
    uint64_t own[512];
    struct sweep sweep;
};
extern struct shared *shared;
/* Shared memory between inaccessible pages, or a child's overflow could damage the parent's. */
void *map_out_of_reach(size_t length, int fd);

extern struct hooks {
    void (*perform)(const struct call *, uint32_t slot, uint32_t i);
    const char *(*name)(unsigned op);
    bool unchecked; /* raw calls: no model, and no exit handlers */
} hooks;

/* demand.c */
struct demand {
    size_t first_unaffordable; /* a line, or the sequence's length if there is none */
    bool is_huge;              /* more than one worker's share */
};
struct demand demand_of(const struct sequence *);
size_t affordable_bytes(void);
int take_turn_for_huge_requests(void);
void end_turn(int turn);

/* CPU time without a call returning, after which a sequence has hung. */
extern unsigned patience_ms;

struct verdict try_sequence(const struct sequence *);
/* For a sequence whose own op makes the requests of another. */
struct verdict try_player(const struct sequence *, const struct sequence *played);
pid_t start_child(void);
/* Runs the first lines in this very process. From then on, try_sequence() starts after them. */
void run_ahead(const struct sequence *, size_t lines);
/* Whether this machine can refuse system calls, and stop a thread inside the allocator. */
bool can_refuse(void), can_preempt(void);
/* In the child: ends the sequence. */
_Noreturn void conclude(unsigned promise, size_t value);
/* Of this process and the children that it has waited for. */
double cpu_seconds(void);
const char *promise_name(unsigned promise);

#endif
