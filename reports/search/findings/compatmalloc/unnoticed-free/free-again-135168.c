/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 77 calls at 132 KiB."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 22; i++) move_malloc(i, 122880 + 4096 * i);
    for (size_t i = 0; i < 22; i++) move_free(i);
    for (size_t i = 0; i < 32; i++) move_malloc(22 + i, 56650 + 1770 * i);
    misuse_free_again(3);
    end_moves();
}

/* It worked in 36 of 40 fresh trials (95% interval: 76-97%). */
