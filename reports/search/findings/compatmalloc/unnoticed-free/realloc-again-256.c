/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc of a freed block, 897 calls at 256 B (seen from 17 B to 16 KiB)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 320; i++) move_malloc(i, 256);
    move_malloc(320, 256);
    move_free(320);
    for (size_t i = 0; i < 320; i++) move_free(i);
    misuse_realloc_again(46);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
