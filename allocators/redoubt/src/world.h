/* Stops every other thread, with its registers saved on its stack. */
#ifndef REDOUBT_WORLD_H
#define REDOUBT_WORLD_H

#include "common.h"

#include <sys/types.h>

/* Set in a thread when being stopped, and nothing else, has made a system call fail. */
SHARED PER_THREAD volatile bool was_woken_by_sweep;

/* Stops all but the caller and `waiting`, which waits for the caller if it is another thread. False
   if some thread could not be stopped. Either way, world_resume must follow. */
bool world_stop(pid_t waiting);
void world_resume(void);

#endif
