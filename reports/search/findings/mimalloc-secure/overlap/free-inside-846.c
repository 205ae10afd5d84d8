/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a free 16 bytes into a block, 6 calls at 846 B."
cwe = 761
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    move_malloc(0, 846);
    misuse_free_inside(0, 16);
    move_ask_too_much();
    for (size_t i = 0; i < 3; i++) move_malloc(1 + i, 846);
    end_moves();
}

/* It worked in 11 of 40 fresh trials (95% interval: 15-44%). */
