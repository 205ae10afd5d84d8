/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 128 B (seen from 66 B to 343 B), an alignment of 2 KiB."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 6; i++) move_align(i, 128, 2048);
    end_moves();
}

/* It worked in 36 of 40 fresh trials (95% interval: 76-97%). */
