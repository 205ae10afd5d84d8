/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a freed block, 2 calls at 512 B (seen from 332 B to 32,501,856 B), an alignment of 2 KiB."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_align(0, 512, 2048);
    move_free(0);
    misuse_read_freed(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
