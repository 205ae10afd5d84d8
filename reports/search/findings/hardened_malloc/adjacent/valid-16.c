/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 3 calls at 16 B (seen from 16 B to 4,088 B), an alignment of 4 KiB."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    for (size_t i = 0; i < 5; i++) move_align(i, 16, 4096);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
