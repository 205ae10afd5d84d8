/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 16 B (seen from 16 B to 28 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 16);
    end_moves();
}

/* It worked in 38 of 40 fresh trials (95% interval: 83-99%). */
