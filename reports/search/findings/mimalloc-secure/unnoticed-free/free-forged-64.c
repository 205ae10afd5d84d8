/* heaptrial
summary = "Shows that a bad free goes unnoticed."
budget = "It takes a free of a global, 1 call at 64 B."
cwe = 590
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    misuse_free_forged(0, 0, 0, 0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
