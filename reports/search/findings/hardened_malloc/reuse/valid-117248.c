/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 7 calls at 117,248 B (seen from 114,700 B to 131,045 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_churn(4 /* blocks */, 117248 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
