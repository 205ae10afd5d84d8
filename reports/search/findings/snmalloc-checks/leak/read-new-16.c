/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a new block, 3 calls at 16 B (seen from 16 B to 524,232 B), an alignment of 128 KiB."
cwe = 908
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_malloc(0, 262145);
    move_free(0);
    move_align(1, 16, 131072);
    misuse_read_new(1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
