/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a new block, 3 calls at 2 KiB (seen from 16 B to 64 MiB)."
cwe = 908
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_churn(1 /* blocks */, 2048 /* bytes */, 1 /* freed at a time */);
    move_malloc(0, 2048);
    misuse_read_new(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
