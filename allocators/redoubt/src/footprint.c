#include "footprint.h"

#include "cache.h"
#include "large.h"
#include "pages.h"
#include "quarantine.h"
#include "slabs.h"
#include "spare.h"
#include "sweep.h"

#define LEAST_IDLE_BYTES (256 * KIB)

/* Idle memory costs nothing that matters until it would set a new peak. */
static _Atomic size_t peak_bytes;

static size_t resident_bytes(void) {
    return slabs_resident_bytes() + large_bytes() + spare_bytes();
}

void footprint_grew(size_t regained_bytes) {
    /* Or classes that take turns would purge each other's memory for ever. */
    size_t peak = PEEK(&peak_bytes) + regained_bytes / 4;
    size_t resident = resident_bytes(), idle = slabs_idle_bytes() + spare_bytes();
    size_t allowed = larger(LEAST_IDLE_BYTES, resident / 100 * REDOUBT_IDLE_PERCENT);
    size_t unwanted = smaller(excess(resident, peak), excess(idle, allowed));
    if (unwanted > 0) {
        unwanted = excess(unwanted, spare_trim(unwanted));
        slabs_trim(excess(slabs_idle_bytes(), unwanted));
    }
    POKE(&peak_bytes, larger(peak, resident_bytes()));
}

bool footprint_trim(size_t kept_bytes) {
    caches_trim();
    bool purged = slabs_trim(kept_bytes);
    return spare_trim(SIZE_MAX) > 0 || purged;
}

static void drain_quarantine(void) {
    caches_hand_over_all();
    if (REDOUBT_SWEEP) {
        sweep_now();
    } else {
        quarantine_drain();
        windows_drain();
    }
}

/* Anyone can ask for too much, and that must be no way round the quarantine. It is drained only
   when even a small block cannot be had, or when a limit has room for the block. */
bool footprint_relieve(size_t size) {
    size_t limit = pages_limit();
    bool could_fit = limit != SIZE_MAX && size <= excess(limit, large_bytes());
    if (size > MAX_SMALL_SIZE && !could_fit) return footprint_trim(0);
    drain_quarantine();
    footprint_trim(0);
    slabs_release_regions();
    windows_release_regions();
    return true;
}
