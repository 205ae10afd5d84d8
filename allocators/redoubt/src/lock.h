/* The locks of the slow paths. No thread holds two of one module at once, except around fork. */
#ifndef REDOUBT_LOCK_H
#define REDOUBT_LOCK_H

#include "common.h"

enum { UNLOCKED, LOCKED, AWAITED };

typedef _Atomic uint32_t lock_t;
typedef void lock_action(lock_t *);

/* Set in the thread that forks, so that other libraries' fork handlers may allocate. */
SHARED PER_THREAD bool holds_every_lock;

/* glibc says so since 2.32. */
extern char __libc_single_threaded __attribute__((weak));
INLINE bool is_single_threaded(void) { return &__libc_single_threaded && __libc_single_threaded; }

void lock_slowly(lock_t *mutex);
void wake_one(lock_t *mutex);

INLINE bool try_lock(lock_t *mutex) {
    if (!is_single_threaded()) {
        return atomic_compare_exchange_strong(mutex, &(uint32_t){UNLOCKED}, LOCKED);
    }
    /* A lone thread still marks the lock, for a signal handler that calls exit. */
    if (PEEK(mutex) != UNLOCKED) return false;
    POKE(mutex, LOCKED);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static inline void lock(lock_t *mutex) {
    if (!try_lock(mutex) && !holds_every_lock) lock_slowly(mutex);
}

static inline void unlock(lock_t *mutex) {
    if (holds_every_lock) return;
    if (is_single_threaded()) {
        PUBLISH(mutex, UNLOCKED);
    } else if (atomic_exchange(mutex, UNLOCKED) == AWAITED) {
        wake_one(mutex);
    }
}

#endif
