/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 3 calls at 912 B (seen from 227 B to 10,231 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_malloc(0, 106110);
    move_free(0);
    move_churn(1 /* blocks */, 912 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 37 of 40 fresh trials (95% interval: 80-98%). */
