/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, 2 calls at 256 KiB (seen from 131,073 B to 1,048,448 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 262144);
    misuse_overflow_inverting(1, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
