/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a realloc 99,616 bytes into a block, 4 calls at 16 B (seen from 16 B to 23 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 99623);
    misuse_realloc_inside(1, 99616);
    move_malloc(2, 16);
    end_moves();
}

/* It worked in 31 of 40 fresh trials (95% interval: 62-89%). */
