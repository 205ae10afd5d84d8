/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 12 calls at 512 B (seen from 379 B to 16,383 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    move_churn(22 /* blocks */, 512 /* bytes */, 5 /* freed at a time */);
    end_moves();
}

/* It worked in 28 of 40 fresh trials (95% interval: 53-83%). */
