/* heaptrial
summary = "Shows that an overflow goes unnoticed."
budget = "It takes an overflow of 1 byte, 1 call at 198,099 B (seen from 65,542 B to 262,131 B), a second thread."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_OVERFLOW);
    start_other_thread();
    move_malloc(0, 198099);
    move_to_thread(1);
    misuse_overflow_inverting(0, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
