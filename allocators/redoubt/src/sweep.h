/* Releases from quarantine only what no word of the process points to. */
#ifndef REDOUBT_SWEEP_H
#define REDOUBT_SWEEP_H

#include "lock.h"

/* The caller holds no lock. */
void sweep_if_due(void);
void sweep_now(void);

void sweep_each_lock(lock_action *action);

#endif
