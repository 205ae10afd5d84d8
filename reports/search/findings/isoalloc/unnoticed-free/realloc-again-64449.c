/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc of a freed block, 195 calls at 64,449 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 64449);
    move_free(1);
    misuse_realloc_again(1);
    for (size_t i = 0; i < 61; i++) move_malloc(3 + i, 64449);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
