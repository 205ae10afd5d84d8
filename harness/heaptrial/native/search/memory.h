/* What a round remembers. A process that branches shares it, and one that plays an attack lacks it.
 */
#ifndef HEAPTRIAL_SEARCH_MEMORY_H
#define HEAPTRIAL_SEARCH_MEMORY_H

#include "search.h"

#define TRAIT_PLACES 4096
#define MOST_CLUES 512

/* The first lines that showed one trait. */
struct clue {
    struct trait_seen trait;
    double spent;
    struct attack attack;
};

/* All that is known of one goal, by one misuse, in one band of sizes. */
struct front {
    bool has_hit, is_found;
    unsigned attempts;
    size_t effort, least_effort_tried;
    size_t price; /* of the waiting hit: mostly its effort, but a long one is slow to shrink */
    double cost;  /* of the best lead: its calls, made dearer by a low rate */
    struct attack hit;
};

extern struct memory {
    uint64_t screened, processes, cut_short, sampled, by_goal[GOALS];
    double refining_seconds;
    uint32_t times_seen[TRAIT_PLACES], seen_at_scale[SCALES];
    size_t clue_count;
    struct clue clues[MOST_CLUES];
    size_t waiting; /* fronts with a hit */
    struct front fronts[GOALS][MISUSE_KINDS][BANDS];
    struct attack refining;
} *memory;

/* clues.c */
void keep_clues(double seconds);
struct clue *choose_clue(void);

/* fronts.c */
void keep_hit(enum goal, struct sighting);
void refine_one(double end_of_round);
void refine_untried_goals(void);

#endif
