/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc of a freed block, 33,256 calls at 75 B (seen from 16 B to 281 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 48; i++) move_malloc(i, 2908 + 181 * i);
    for (size_t i = 0; i < 48; i++) move_free(i);
    for (size_t i = 0; i < 48; i++) move_malloc(48 + i, 132 + 8 * i);
    for (size_t i = 0; i < 48; i++) move_free(48 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(96 + i, 199 + 12 * i);
    for (size_t i = 0; i < 48; i++) move_free(96 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(144 + i, 9254 + 578 * i);
    for (size_t i = 0; i < 48; i++) move_free(144 + i);
    for (size_t i = 0; i < 48; i++) move_malloc(192 + i, 28 + i);
    for (size_t i = 0; i < 48; i++) move_free(192 + i);
    move_churn(16384 /* blocks */, 1600 /* bytes */, 486 /* freed at a time */);
    move_ask_too_much();
    move_malloc(240, 1191);
    move_free(240);
    misuse_realloc_again(239);
    for (size_t i = 0; i < 4; i++) move_malloc(241 + i, 1191);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
