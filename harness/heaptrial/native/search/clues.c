/* Keeps the sequences that first showed each trait, and picks a rare one to follow up. */
#include "memory.h"

void keep_clues(double seconds) {
    for (size_t i = 0; i < stage->seen.trait_count && i < MOST_TRAITS; i++) {
        const struct trait_seen trait = stage->traits[i];
        if (trait.lines > stage->attack.sequence.length) continue;
        memory->seen_at_scale[scale_of(trait.size)]++;
        if (memory->times_seen[trait.digest % TRAIT_PLACES]++ || memory->clue_count == MOST_CLUES)
            continue;
        struct clue *clue = &memory->clues[memory->clue_count++];
        clue->trait = trait;
        clue->spent = 8 * seconds;
        copy_attack(&clue->attack, &stage->attack);
        clue->attack.sequence.length = trait.lines;
    }
}

/* The rarest of some, among blocks of its own scale. Each half millisecond already spent on one
   counts as another sighting. A link takes many tries to turn, and so is followed for longer. */
struct clue *choose_clue(void) {
    struct clue *chosen = NULL;
    double least = 0;
    for (size_t left = log_scale(8, MOST_CLUES); left > 0 && memory->clue_count; left--) {
        struct clue *clue = &memory->clues[below(memory->clue_count)];
        double worn = memory->times_seen[clue->trait.digest % TRAIT_PLACES] + clue->spent * 2000;
        worn /=
            memory->seen_at_scale[scale_of(clue->trait.size)] * (clue->trait.shows_link ? 8.0 : 1);
        if (!chosen || worn < least) chosen = clue, least = worn;
    }
    return chosen;
}
