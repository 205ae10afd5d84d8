/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 4 KiB (seen from 2,417 B to 16,375 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 4096);
    end_moves();
}

/* It worked in 14 of 40 fresh trials (95% interval: 21-52%). */
