/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a realloc of a freed block, 66 calls at 65,253 B (seen from 43,688 B to 2,088,096 B)."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    for (size_t i = 0; i < 35; i++) move_malloc(i, 65253);
    for (size_t i = 0; i < 3; i++) move_malloc(35 + i, 65253);
    move_free(35);
    for (size_t i = 0; i < 8; i++) move_malloc(38 + i, 65253);
    for (size_t i = 0; i < 9; i++) move_malloc(46 + i, 65253);
    misuse_realloc_again(35);
    for (size_t i = 0; i < 9; i++) move_malloc(55 + i, 65253);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
