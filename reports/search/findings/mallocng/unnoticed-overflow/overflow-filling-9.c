/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 9 bytes, of a fixed value, 2 calls at 9 B (seen from 9 B to 14 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 16);
    move_realloc(0, 9);
    misuse_overflow_filling(0, 9, 0x0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
