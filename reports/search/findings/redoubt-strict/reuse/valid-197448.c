/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 2,177 calls at 197,448 B."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_churn(1279 /* blocks */, 197448 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
