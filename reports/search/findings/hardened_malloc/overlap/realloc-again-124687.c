/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 8 calls at 124,687 B (seen from 114,685 B to 131,048 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 124687);
    move_free(0);
    misuse_realloc_again(0);
    for (size_t i = 0; i < 2; i++) move_free(1 + i);
    move_malloc(3, 124687);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
