/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 168 calls at 144 KiB."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 48; i++) move_malloc(i, 57240 + 3577 * i);
    for (size_t i = 0; i < 20; i++) move_free(23 + i);
    for (size_t i = 0; i < 42; i++) move_malloc(51 + i, 77824 + 4096 * i);
    for (size_t i = 0; i < 23; i++) move_free(48 + i);
    for (size_t i = 0; i < 37; i++) move_malloc(93 + i, 240 + 15 * i);
    misuse_free_again(68);
    end_moves();
}

/* It worked in 37 of 40 fresh trials (95% interval: 80-98%). */
