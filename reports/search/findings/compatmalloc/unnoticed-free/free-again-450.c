/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 5 calls at 450 B (seen from 449 B to 496 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    move_malloc(0, 450);
    move_free(0);
    move_malloc(1, 506);
    misuse_free_again(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
