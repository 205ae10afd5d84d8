/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 16 MiB (seen from 8,602,659 B to 64 MiB)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 16777216);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
