/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, of a fixed value, 1 call at 16 B (seen from 16 B to 65,403 B), a second thread."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    start_other_thread();
    move_to_thread(1);
    move_malloc(0, 16);
    move_to_thread(0);
    misuse_overflow_filling(0, 1, 0x41);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
