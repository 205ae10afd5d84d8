/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 256 KiB (seen from 65,548 B to 256 KiB)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 262144);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
