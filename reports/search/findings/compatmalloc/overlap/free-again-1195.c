/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 5 calls at 1,195 B (seen from 1,025 B to 1,280 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 1195);
    move_free(0);
    move_malloc(1, 1211);
    misuse_free_again(0);
    move_malloc(2, 1195);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
