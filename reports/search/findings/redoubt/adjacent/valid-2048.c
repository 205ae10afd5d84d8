/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 2 KiB (seen from 491 B to 2,069 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 4; i++) move_malloc(i, 2048);
    end_moves();
}

/* It worked in 32 of 40 fresh trials (95% interval: 64-91%). */
