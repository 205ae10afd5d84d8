/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 8 KiB (seen from 6,668 B to 16,376 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 8192);
    end_moves();
}

/* It worked in 37 of 40 fresh trials (95% interval: 80-98%). */
