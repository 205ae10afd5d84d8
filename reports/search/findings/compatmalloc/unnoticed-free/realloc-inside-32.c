/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc 16 bytes into a block, 2 calls at 32 B (seen from 17 B to 64 MiB), an alignment of 32 KiB."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    move_align(0, 32, 32768);
    misuse_realloc_inside(0, 16);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
