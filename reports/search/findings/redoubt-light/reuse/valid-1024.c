/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 39 calls at 1 KiB (seen from 953 B to 131,050 B)."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_REUSE);
    for (size_t i = 0; i < 6; i++) move_malloc(i, 3892);
    for (size_t i = 0; i < 6; i++) move_free(i);
    for (size_t i = 0; i < 13; i++) move_malloc(6 + i, 1024);
    for (size_t i = 0; i < 13; i++) move_free(6 + i);
    move_malloc(19, 1024);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
