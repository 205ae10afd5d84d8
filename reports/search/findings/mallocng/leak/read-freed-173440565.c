/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a freed block, 4 calls at 173,440,565 B."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_malloc(0, 173440565);
    move_free(0);
    for (size_t i = 0; i < 2; i++) move_malloc(1 + i, 86720282);
    misuse_read_freed(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
