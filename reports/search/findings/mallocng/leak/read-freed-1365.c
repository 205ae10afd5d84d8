/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a freed block, 2 calls at 1,365 B (seen from 16 B to 2,028 B), a second thread."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    start_other_thread();
    move_malloc(0, 1365);
    move_to_thread(1);
    move_free(0);
    move_to_thread(0);
    misuse_read_freed(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
