/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 13 calls at 24 KiB (seen from 8,709 B to 65,532 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 13; i++) move_malloc(i, 24576);
    end_moves();
}

/* It worked in 29 of 40 fresh trials (95% interval: 56-85%). */
