/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 12 calls at 97,842 B (seen from 91,678 B to 98,224 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 97826);
    for (size_t i = 0; i < 2; i++) move_free(i);
    misuse_realloc_again(0);
    move_churn(4 /* blocks */, 97842 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 34 of 40 fresh trials (95% interval: 70-94%). */
