/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 6 calls at 91,327 B (seen from 81,916 B to 122,809 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 91327);
    for (size_t i = 0; i < 3; i++) move_realloc(i, 182654);
    misuse_realloc_again(1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
