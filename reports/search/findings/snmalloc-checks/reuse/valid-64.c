/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 3 calls at 64 B (seen from 33 B to 4,216 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_churn(1 /* blocks */, 83043 /* bytes */, 1 /* freed at a time */);
    move_malloc(0, 64);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
