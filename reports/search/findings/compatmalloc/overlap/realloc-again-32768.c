/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 4 calls at 32 KiB (seen from 16,386 B to 64 MiB)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 32768);
    move_free(0);
    misuse_realloc_again(0);
    move_malloc(1, 32768);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
