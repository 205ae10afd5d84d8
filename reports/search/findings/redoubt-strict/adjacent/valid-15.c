/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 3 calls at 15 B (seen from 15 B to 22 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    move_churn(3 /* blocks */, 15 /* bytes */, 4 /* freed at a time */);
    end_moves();
}

/* It worked in 21 of 40 fresh trials (95% interval: 36-68%). */
