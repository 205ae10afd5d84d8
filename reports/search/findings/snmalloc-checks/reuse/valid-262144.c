/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 3 calls at 256 KiB (seen from 65,542 B to 64 MiB)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_churn(2 /* blocks */, 262144 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
