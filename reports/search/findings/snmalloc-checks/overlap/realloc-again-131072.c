/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 4 calls at 128 KiB (seen from 65,542 B to 64 MiB)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 131072);
    move_free(0);
    misuse_realloc_again(0);
    move_malloc(1, 131072);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
