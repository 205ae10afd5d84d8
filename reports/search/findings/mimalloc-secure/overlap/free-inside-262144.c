/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a free 98,288 bytes into a block, 3 calls at 256 KiB (seen from 98,300 B to 64 MiB)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 262144);
    misuse_free_inside(0, 98288);
    move_malloc(1, 262144);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
