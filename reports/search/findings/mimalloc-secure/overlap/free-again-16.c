/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 8 calls at 16 B (seen from 16 B to 23 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 92343);
    for (size_t i = 0; i < 2; i++) move_realloc(i, 184687);
    for (size_t i = 0; i < 2; i++) move_realloc(i, 369374);
    misuse_free_again(0);
    move_churn(1 /* blocks */, 16 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 30 of 40 fresh trials (95% interval: 59-87%). */
