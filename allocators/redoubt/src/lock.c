#include "lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A lock is mostly held for less time than it takes to fall asleep. */
#define SPINS 1000

PER_THREAD bool holds_every_lock;

static void futex(lock_t *mutex, int operation, uint32_t value) {
    int caller_errno = errno;
    syscall(SYS_futex, mutex, operation, value, NULL);
    errno = caller_errno;
}

void lock_slowly(lock_t *mutex) {
    for (int spins = 0; spins < SPINS; spins++) {
        if (PEEK(mutex) == UNLOCKED && try_lock(mutex)) return;
    }
    while (atomic_exchange(mutex, AWAITED) != UNLOCKED) futex(mutex, FUTEX_WAIT_PRIVATE, AWAITED);
}

void wake_one(lock_t *mutex) { futex(mutex, FUTEX_WAKE_PRIVATE, 1); }
