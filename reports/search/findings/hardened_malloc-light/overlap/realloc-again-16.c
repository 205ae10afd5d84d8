/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 4 calls at 16 B (seen from 16 B to 131,064 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 16);
    move_free(0);
    misuse_realloc_again(0);
    move_malloc(1, 16);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
