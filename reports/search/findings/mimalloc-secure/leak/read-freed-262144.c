/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a freed block, 2 calls at 256 KiB (seen from 1,032 B to 32,504,077 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_malloc(0, 262144);
    move_free(0);
    misuse_read_freed(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
