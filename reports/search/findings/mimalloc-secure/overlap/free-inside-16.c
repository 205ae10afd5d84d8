/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a free 56,336 bytes into a block, 3 calls at 16 B (seen from 16 B to 46 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 112679);
    misuse_free_inside(0, 56336);
    move_malloc(1, 16);
    end_moves();
}

/* It worked in 32 of 40 fresh trials (95% interval: 64-91%). */
