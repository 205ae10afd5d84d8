/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 5 calls at 2 KiB (seen from 762 B to 16 KiB)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    move_churn(8 /* blocks */, 2048 /* bytes */, 239 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
