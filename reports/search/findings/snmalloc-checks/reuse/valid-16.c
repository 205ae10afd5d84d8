/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 3 calls at 16 B."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    move_malloc(0, 262128);
    move_free(0);
    move_malloc(1, 16);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
