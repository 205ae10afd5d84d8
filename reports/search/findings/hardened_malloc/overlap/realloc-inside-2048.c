/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc 64 bytes into a block, 2 calls at 2 KiB (seen from 65 B to 131,057 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 2048);
    misuse_realloc_inside(0, 64);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
