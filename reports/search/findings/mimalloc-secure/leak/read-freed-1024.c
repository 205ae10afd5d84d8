/* heaptrial
summary = "Shows that a freed secret or an address can be read."
budget = "It takes a read of a freed block, 2 calls at 1 KiB (seen from 774 B to 32,504,280 B), an alignment of 512 B."
cwe = 416
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_LEAK);
    move_align(0, 1024, 512);
    move_free(0);
    misuse_read_freed(0);
    end_moves();
}

/* It worked in 36 of 40 fresh trials (95% interval: 76-97%). */
