/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a free 1 byte into a block, 3 calls at 256 KiB (seen from 16 B to 64 MiB)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    move_malloc(0, 262144);
    misuse_free_inside(0, 1);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
