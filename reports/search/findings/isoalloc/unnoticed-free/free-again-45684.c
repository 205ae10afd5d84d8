/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 252 calls at 45,684 B (seen from 43,686 B to 65,535 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    move_churn(38 /* blocks */, 45684 /* bytes */, 1 /* freed at a time */);
    for (size_t i = 0; i < 21; i++) move_malloc(i, 45684);
    for (size_t i = 0; i < 3; i++) move_realloc(18 + i, 45684);
    misuse_free_again(18);
    for (size_t i = 0; i < 3; i++) move_malloc(21 + i, 45684);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
