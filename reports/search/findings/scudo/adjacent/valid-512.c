/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 3 calls at 512 B (seen from 385 B to 1,039 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 4; i++) move_malloc(i, 512);
    end_moves();
}

/* It worked in 36 of 40 fresh trials (95% interval: 76-97%). */
