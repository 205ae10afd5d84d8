/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes one write 24 bytes before a block, 4 calls at 8 MiB (seen from 8,377,345 B to 64 MiB)."
cwe = 124
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 8388608);
    move_malloc(1, 4194305);
    misuse_overwrite_header(1, 24, 0xc03000);
    move_free(1);
    move_malloc(2, 8388608);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
