/* heaptrial
summary = "Shows that two live blocks lie side by side."
budget = "It takes 2 calls at 512 B (seen from 504 B to 2 KiB), a second thread."
cwe = 122
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_ADJACENT);
    start_other_thread();
    move_to_thread(1);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 512);
    end_moves();
}

/* It worked in 4 of 40 fresh trials (95% interval: 3-24%). */
