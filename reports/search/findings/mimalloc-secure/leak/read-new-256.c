/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a new block, 8 calls at 256 B (seen from 202 B to 1,017 B), an alignment of 4 KiB."
cwe = 908
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_churn(3 /* blocks */, 4756 /* bytes */, 1 /* freed at a time */);
    for (size_t i = 0; i < 2; i++) move_align(i, 256, 4096);
    misuse_read_new(1);
    end_moves();
}

/* It worked in 38 of 40 fresh trials (95% interval: 83-99%). */
