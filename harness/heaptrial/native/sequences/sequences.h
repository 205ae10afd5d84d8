/* The hunt for faults in valid use. */
#ifndef HEAPTRIAL_SEQUENCES_H
#define HEAPTRIAL_SEQUENCES_H

#include "../calls/draw.h"
#include "../calls/run.h"

#define PAGE (4 * KIB)
#define ALL_SYSTEM_CALLS 127 /* as the kinds of a `refuse` line */

/* arguments.c */
void learn_class_edges(void);
void choose_sizes(size_t least, size_t most);
size_t class_edge_from(size_t size);
size_t draw_size(void);
size_t draw_size_near(size_t size);
size_t draw_step(size_t size);
size_t draw_alignment(size_t most);
size_t draw_unservable_size(void);
void split_product(struct call *);
void overflow_product(struct call *);

/* lines.c */
struct group {
    uint32_t slot, count;
    size_t size, step;
    uint16_t origin;
    bool is_resizable;
};
struct style {
    uint64_t ops; /* a bit for each op that this sequence may use */
    unsigned threads;
    uint32_t most_count;
    size_t most_alignment, dense;
    size_t allowance; /* in bytes written, with a price on each call */
    bool measures, is_scene, has_lifetimes;
    uint64_t size_band; /* a sweep tries each point afresh in each */
};
extern struct style style;
void begin_lines(struct sequence *);
size_t lines_spent(void);
struct call *add_line(unsigned op, unsigned thread, uint32_t count);
unsigned draw_thread(void);
unsigned draw_op(unsigned traits, unsigned among);
unsigned draw_allocator(void);
unsigned draw_release(const struct group *);
struct group add_group(struct call wanted);
struct group add_allocation(void);
struct call *add_for(const struct group *, unsigned op, bool is_whole);
void add_resize(struct group *);
void add_release(const struct group *, bool is_whole);
void add_measure(const struct group *);
void add_failure(const struct group *);
void add_housekeeping(void);

/* ladders.c */
void add_ladder(size_t least, size_t most);
uint32_t add_growth_ladder(void);

/* themes.c and scenes.c. Each writes a whole sequence, the `turn`-th of its theme. */
typedef void theme(struct sequence *, uint64_t turn);
theme add_mixed, add_ladders, add_giant, add_crowd, add_busy, add_growth, add_resizes;
theme add_race, add_purge_race, add_table_race, add_contention, add_lifetimes;
theme add_refusal, add_exhaustion, add_spent_reserve, add_refused_purge, add_refused_table,
    add_defence, add_hopeless_new;

/* sweeps.c */
struct point {
    size_t number;         /* as sweep->point; 0 is undisturbed */
    uintptr_t instruction; /* in a race, from the start of the library */
};
extern struct abilities {
    bool refuse, preempt;
} can;
struct verdict try_at(const struct sequence *, struct point);
/* Where a changed sequence may show what the point showed. `near` has room for 16. */
size_t points_near(const struct sequence *, struct point, unsigned promise, struct point *near);
/* Follows up what it finds. False if the sequence goes wrong even undisturbed. */
bool sweep_points(struct sequence *, double seconds);

/* findings.c */
struct effort {
    double seconds; /* spent on shrinking */
    unsigned unsettled; /* suspicions of growth that were not followed up */
};
extern struct effort effort;
void follow_up(const struct sequence *, struct verdict, struct point);

#endif
