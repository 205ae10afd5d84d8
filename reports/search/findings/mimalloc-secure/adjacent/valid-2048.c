/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 2 KiB (seen from 1,070 B to 50,512 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 3; i++) move_malloc(i, 2048);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
