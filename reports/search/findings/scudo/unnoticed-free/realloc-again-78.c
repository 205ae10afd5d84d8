/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc of a freed block, 15,139 calls at 78 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 48; i++) move_malloc(i, 184 + 11 * i);
    for (size_t i = 0; i < 48; i++) move_free(i);
    for (size_t i = 0; i < 48; i++) move_malloc(48 + i, 1517 + 94 * i);
    for (size_t i = 0; i < 48; i++) move_free(48 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(96 + i, 1808 + 113 * i);
    for (size_t i = 0; i < 48; i++) move_free(96 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(144 + i, 31 + i);
    for (size_t i = 0; i < 48; i++) move_free(144 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(192 + i, 8660 + 541 * i);
    move_churn(5172 /* blocks */, 121 /* bytes */, 1 /* freed at a time */);
    for (size_t i = 0; i < 4356; i++) move_malloc(240 + i, 121);
    move_ask_too_much();
    move_malloc(4596, 650);
    move_free(4596);
    misuse_realloc_again(191);
    move_free(240);
    for (size_t i = 0; i < 2; i++) move_malloc(4597 + i, 650);
    end_moves();
}

/* It worked in 37 of 40 fresh trials (95% interval: 80-98%). */
