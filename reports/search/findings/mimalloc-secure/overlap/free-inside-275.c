/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a free 190,704 bytes into a block, 3 calls at 275 B (seen from 240 B to 10,232 B)."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 190713);
    misuse_free_inside(0, 190704);
    move_malloc(1, 275);
    end_moves();
}

/* It worked in 31 of 40 fresh trials (95% interval: 62-89%). */
