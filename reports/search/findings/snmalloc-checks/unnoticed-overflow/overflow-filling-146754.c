/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, of a fixed value, 2 calls at 146,754 B (seen from 65,350 B to 262,121 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 146754);
    misuse_overflow_filling(0, 1, 0x41);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
