/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 3 calls at 202 B (seen from 119 B to 344 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 202);
    end_moves();
}

/* It worked in 11 of 40 fresh trials (95% interval: 15-44%). */
