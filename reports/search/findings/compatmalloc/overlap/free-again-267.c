/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 5 calls at 267 B (seen from 257 B to 288 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 267);
    move_free(0);
    move_malloc(1, 296);
    misuse_free_again(0);
    move_malloc(2, 267);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
