/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, of a fixed value, 1 call at 1,657 B (seen from 16 B to 1,792 B), an alignment of 512 B."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_align(0, 1657, 512);
    misuse_overflow_filling(0, 1, 0x0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
