/* heaptrial
summary = "Shows that two live blocks overlap."
budget = "It takes one write 8 bytes before a block, 3 calls at 462 B (seen from 317 B to 476 B)."
cwe = 124
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_OVERLAP);
    for (size_t i = 0; i < 2; i++) move_malloc(i, 231);
    misuse_overwrite_header(0, 8, 0x1a00000000000);
    move_realloc(0, 462);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
