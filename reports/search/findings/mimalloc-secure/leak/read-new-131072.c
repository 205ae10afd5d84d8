/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a new block, 3 calls at 128 KiB (seen from 81,924 B to 32,504,965 B)."
cwe = 908
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_churn(1 /* blocks */, 131072 /* bytes */, 1 /* freed at a time */);
    move_malloc(0, 131072);
    misuse_read_new(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
