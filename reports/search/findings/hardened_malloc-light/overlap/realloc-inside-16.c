/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc 1 byte into a block, 2 calls at 16 B (seen from 14 B to 131,040 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 16);
    misuse_realloc_inside(0, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
