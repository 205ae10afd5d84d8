/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc of a freed block, 24 calls at 825 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 11; i++) move_malloc(i, 825);
    for (size_t i = 0; i < 4; i++) move_free(i);
    misuse_realloc_again(0);
    for (size_t i = 0; i < 8; i++) move_malloc(11 + i, 825);
    end_moves();
}

/* It worked in 6 of 40 fresh trials (95% interval: 6-30%). */
