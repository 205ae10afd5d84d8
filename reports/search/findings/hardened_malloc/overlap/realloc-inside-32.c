/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc 16 bytes into a block, 2 calls at 32 B (seen from 17 B to 131,058 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 32);
    misuse_realloc_inside(0, 16);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
