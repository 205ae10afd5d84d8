/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 65 calls at 64 KiB (seen from 43,691 B to 64 MiB)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_REUSE);
    for (size_t i = 0; i < 41; i++) move_malloc(i, 65536);
    for (size_t i = 0; i < 24; i++) move_realloc(i, 65536);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
