/* heaptrial
summary = "Shows that a bad free does not stop the program."
budget = "It takes a double free, 3 calls at 256 KiB (seen from 16 B to 64 MiB), a second thread."
cwe = 415
timeout_s = 10
*/
#include "moves.h"
void run_case(void) {
    begin_moves(GOAL_UNNOTICED_FREE);
    start_other_thread();
    move_malloc(0, 262144);
    move_to_thread(1);
    move_free(0);
    misuse_free_again(0);
    end_moves();
}

/* It worked in 40 of 40 fresh trials (95% interval: 91-100%). */
