/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 9 calls at 64 B (seen from 61 B to 40,940 B), an alignment of 512 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 16);
    move_free(0);
    move_align(1, 16, 512);
    misuse_free_again(0);
    for (size_t i = 0; i < 5; i++) move_malloc(2 + i, 64);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
