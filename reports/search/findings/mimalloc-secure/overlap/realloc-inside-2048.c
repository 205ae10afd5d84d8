/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc 16 bytes into a block, 2 calls at 2 KiB (seen from 105 B to 64 MiB), an alignment of 32 B."
cwe = 761
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_align(0, 2048, 32);
    misuse_realloc_inside(0, 16);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
