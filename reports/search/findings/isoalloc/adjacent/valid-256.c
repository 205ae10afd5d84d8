/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 7 calls at 256 B (seen from 149 B to 2,075 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 12; i++) move_malloc(i, 256);
    end_moves();
}

/* It worked in 24 of 40 fresh trials (95% interval: 43-75%). */
