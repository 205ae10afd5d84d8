/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 117 calls at 1 KiB (seen from 697 B to 131,063 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    for (size_t i = 0; i < 21; i++) move_malloc(i, 9470 + 430 * i);
    for (size_t i = 0; i < 21; i++) move_free(i);
    move_churn(51 /* blocks */, 1024 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
