/* heaptrial
summary = "Shows that a freed block's memory is handed out again."
budget = "It takes 63 calls at 16 B (seen from 16 B to 4,088 B), an alignment of 4 KiB."
cwe = 416
timeout_s = 10
*/
#include "moves.h"

void run_case(void) {
    begin_moves(GOAL_REUSE);
    for (size_t i = 0; i < 21; i++) move_malloc(i, 9556 + 367 * i);
    for (size_t i = 0; i < 21; i++) move_free(i);
    for (size_t i = 0; i < 2; i++) move_malloc(21 + i, 3923);
    for (size_t i = 0; i < 2; i++) move_free(21 + i);
    move_churn(8 /* blocks */, 4072 /* bytes */, 1 /* freed at a time */);
    move_align(23, 16, 4096);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
