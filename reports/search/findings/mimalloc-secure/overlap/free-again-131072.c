/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 5 calls at 128 KiB (seen from 81,918 B to 504,723 B), an alignment of 1 KiB."
cwe = 415
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_align(0, 131072, 1024);
    move_free(0);
    move_malloc(1, 131072);
    misuse_free_again(0);
    move_malloc(2, 131072);
    end_moves();
}

/* It worked in 36 of 40 fresh trials (95% interval: 76-97%). */
