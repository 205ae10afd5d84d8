/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 15 bytes, of a fixed value, 2 calls at 3,027 B (seen from 2,717 B to 4,030 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 4036);
    move_realloc(0, 3027);
    misuse_overflow_filling(0, 15, 0x0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
