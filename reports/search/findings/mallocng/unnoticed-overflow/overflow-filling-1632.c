/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 12 bytes, of a fixed value, 2 calls at 1,632 B (seen from 1,341 B to 1,646 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 1648);
    move_realloc(0, 1632);
    misuse_overflow_filling(0, 12, 0x0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
