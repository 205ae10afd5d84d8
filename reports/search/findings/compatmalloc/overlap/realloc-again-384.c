/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 1,022 calls at 384 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 278; i++) move_malloc(i, 384);
    for (size_t i = 0; i < 139; i++) move_free(2 * i);
    for (size_t i = 0; i < 297; i++) move_malloc(278 + i, 432);
    for (size_t i = 0; i < 297; i++) move_realloc(278 + i, 384);
    misuse_realloc_again(0);
    for (size_t i = 0; i < 10; i++) move_malloc(575 + i, 384);
    end_moves();
}

/* It worked in 4 of 40 fresh trials (95% interval: 3-24%). */
