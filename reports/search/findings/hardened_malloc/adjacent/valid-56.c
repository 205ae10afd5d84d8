/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 8 calls at 56 B (seen from 38 B to 126 B)."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 8; i++) move_malloc(i, 56);
    end_moves();
}

/* It worked in 31 of 40 fresh trials (95% interval: 62-89%). */
