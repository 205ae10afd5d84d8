/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, 1 call at 4 KiB (seen from 4,089 B to 14,326 B), an alignment of 8 KiB."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    move_align(0, 4096, 8192);
    misuse_overflow_inverting(0, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
