/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 4 calls at 32 B (seen from 25 B to 131,036 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 32);
    move_realloc(0, 16);
    misuse_realloc_again(0);
    move_churn(1 /* blocks */, 32 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
