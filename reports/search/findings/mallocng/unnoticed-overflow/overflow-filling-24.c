/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 40 bytes, of a fixed value, 3 calls at 24 B (seen from 24 B to 28 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 24);
    move_churn(1 /* blocks */, 24 /* bytes */, 1 /* freed at a time */);
    misuse_overflow_filling(0, 40, 0x0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
