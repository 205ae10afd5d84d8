/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes a double free, 8 calls at 130 B, an alignment of 16 B."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 3; i++) move_align(i, 110182, 16);
    for (size_t i = 0; i < 3; i++) move_realloc(i, 220364);
    misuse_free_again(0);
    move_malloc(3, 130);
    end_moves();
}

/* It worked in 14 of 40 fresh trials (95% interval: 21-52%). */
