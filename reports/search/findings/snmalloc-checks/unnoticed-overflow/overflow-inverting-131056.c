/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, 1 call at 131,056 B (seen from 65,543 B to 131,056 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_malloc(0, 131056);
    misuse_overflow_inverting(0, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
