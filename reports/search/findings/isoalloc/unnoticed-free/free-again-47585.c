/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 199 calls at 47,585 B (seen from 43,691 B to 761,360 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 47585);
    move_realloc(1, 47585);
    misuse_free_again(1);
    for (size_t i = 0; i < 62; i++) move_malloc(2 + i, 47585);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
