/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, of a fixed value, 1 call at 16 B (seen from 16 B to 132,813 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 16);
    misuse_overflow_filling(0, 1, 0x41);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
