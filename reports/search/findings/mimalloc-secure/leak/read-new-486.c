/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a new block, 8 calls at 486 B (seen from 315 B to 9,580 B)."
cwe = 908
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_churn(3 /* blocks */, 3613 /* bytes */, 1 /* freed at a time */);
    move_ask_too_much();
    move_malloc(0, 486);
    misuse_read_new(0);
    end_moves();
}

/* It worked in 21 of 40 fresh trials (95% interval: 36-68%). */
