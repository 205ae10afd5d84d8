/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 1,357 calls at 721 B."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_REUSE);
    for (size_t i = 0; i < 48; i++) move_malloc(i, 23238 + 1452 * i);
    for (size_t i = 0; i < 48; i++) move_free(i);
    for (size_t i = 0; i < 48; i++) move_malloc(48 + i, 30230 + 1889 * i);
    for (size_t i = 0; i < 36; i++) move_free(60 + i);
    move_churn(589 /* blocks */, 721 /* bytes */, 1 /* freed at a time */);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
