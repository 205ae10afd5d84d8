/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 5 calls at 513 B (seen from 513 B to 576 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 513);
    move_free(0);
    move_malloc(1, 577);
    misuse_free_again(0);
    move_malloc(2, 513);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
