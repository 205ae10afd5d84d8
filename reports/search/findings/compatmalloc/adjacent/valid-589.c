/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 5 calls at 589 B (seen from 570 B to 781 B), an alignment of 512 B."
cwe = 122
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 6; i++) move_align(i, 589, 512);
    end_moves();
}

/* It worked in 28 of 40 fresh trials (95% interval: 53-83%). */
