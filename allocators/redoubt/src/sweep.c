#include "sweep.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "files.h"
#include "large.h"
#include "quarantine.h"
#include "scan.h"
#include "slabs.h"
#include "world.h"

/* A large block in quarantine holds no memory, so its addresses count for this much less. */
#define ADDRESS_DISCOUNT 64
#define LEAST_SWEPT_BYTES larger(REDOUBT_QUARANTINE_BYTES, 2 * MIB)
#define DESCRIPTORS_NEEDED 3
#define HELPER_STACK_BYTES (64 * KIB)

static lock_t sweep_lock;

/* What the last sweep could not release. It does not count towards the next. */
static _Atomic size_t held_over_bytes;

static size_t waiting_bytes(void) {
    return quarantine_budget_used() + windows_quarantined_span() / ADDRESS_DISCOUNT;
}

static bool is_due(void) {
    size_t fresh = excess(waiting_bytes(), PEEK(&held_over_bytes));
    if (fresh < LEAST_SWEPT_BYTES) return false;
    return fresh >= (slabs_resident_bytes() + large_bytes()) / 100 * REDOUBT_SWEEP_PERCENT;
}

static void nominate(unsigned number, char *const *slots, size_t count) {
    for (size_t i = 0; i < count; i++) {
        POKE(known_slot(&roots.classes[number], slots[i]).state, STATE_CANDIDATE);
    }
}

/* Any word that points into a candidate's slot or window keeps it in quarantine. */
static void spare_the_pointed_to(const uintptr_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const void *address = (const void *)words[i];
        region_t region = region_of(address);
        if (is_class(region_tag(region))) {
            slot_state *state = slot_in(region, address).state;
            if (PEEK(state) == STATE_CANDIDATE) POKE(state, STATE_FREED);
        } else if (is_large(region_tag(region))) {
            window_in(region, address)->is_candidate = false;
        }
    }
}

/* The candidates are at the front of the queue. Those that stay go to its back. */
static void settle_slots(unsigned number, size_t count, bool saw_everything) {
    char *slots[BATCH_SLOTS], *held[BATCH_SLOTS];
    for (size_t taken; count > 0; count -= taken) {
        size_t released_count = 0, held_count = 0;
        taken = quarantine_take_oldest(number, slots, smaller(count, BATCH_SLOTS));
        for (size_t i = 0; i < taken; i++) {
            slot_state *state = known_slot(&roots.classes[number], slots[i]).state;
            bool is_free_to_go = saw_everything && PEEK(state) == STATE_CANDIDATE;
            POKE(state, STATE_FREED);
            *(is_free_to_go ? &slots[released_count++] : &held[held_count++]) = slots[i];
        }
        slabs_give_back(number, slots, released_count);
        quarantine_exchange(number, held, held_count, NULL);
    }
    /* Left on the stack, these would hold the same blocks at every later sweep. */
    explicit_bzero(slots, sizeof slots);
    explicit_bzero(held, sizeof held);
}

static void settle_windows(struct window *window, bool saw_everything) {
    while (window) {
        struct window *next = window->next;
        if (saw_everything && window->is_candidate) {
            window_release(window);
        } else {
            window_retire(window);
        }
        window = next;
    }
}

struct survey {
    pid_t sweeper;
    bool saw_everything;
};

static int stop_and_scan(void *argument) {
    struct survey *survey = argument;
    survey->saw_everything = world_stop(survey->sweeper) && scan_memory(spare_the_pointed_to);
    world_resume();
    return 0;
}

static bool has_descriptors_to_spare(void) {
    int files[DESCRIPTORS_NEEDED];
    for (size_t i = 0; i < DESCRIPTORS_NEEDED; i++) files[i] = file_open("/proc/self/task");
    bool has_enough = files[DESCRIPTORS_NEEDED - 1] >= 0 || errno != EMFILE;
    for (size_t i = 0; i < DESCRIPTORS_NEEDED; i++) file_close(files[i]);
    return has_enough;
}

static int make_room_and_scan(void *survey) {
    for (int file = 0; file < DESCRIPTORS_NEEDED; file++) file_close(file);
    return stop_and_scan(survey);
}

/* A thread that has only a copy of the descriptors can close some without the program noticing. */
static void scan_in_helper(struct survey *survey) {
    char *stack = metadata_allocate(HELPER_STACK_BYTES);
    if (!stack) return;
    int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
    clone(make_room_and_scan, stack + HELPER_STACK_BYTES, flags, survey);
    metadata_release(stack, HELPER_STACK_BYTES);
}

static NOINLINE bool scan_while_stopped(void) {
    /* Puts this thread's registers on its stack. The kernel does that for the others. */
    __builtin_unwind_init();
    struct survey survey = {(pid_t)syscall(SYS_gettid), false};
    if (has_descriptors_to_spare()) {
        stop_and_scan(&survey);
    } else {
        scan_in_helper(&survey);
    }
    return survey.saw_everything;
}

/* No other lock is held while the world is stopped, and none is needed. */
static void sweep(void) {
    size_t counts[CLASS_LIMIT];
    for (unsigned number = EMPTY_CLASS; number < CLASS_LIMIT; number++) {
        counts[number] = quarantine_visit(number, nominate);
    }
    size_t nominated_bytes = quarantine_budget_used();
    struct window *windows = windows_take_quarantined();
    for (struct window *window = windows; window; window = window->next) {
        window->is_candidate = true;
    }
    bool saw_everything = scan_while_stopped();
    size_t freed_meanwhile = excess(waiting_bytes(), nominated_bytes);
    for (unsigned number = EMPTY_CLASS; number < CLASS_LIMIT; number++) {
        settle_slots(number, counts[number], saw_everything);
    }
    settle_windows(windows, saw_everything);
    POKE(&held_over_bytes, excess(waiting_bytes(), freed_meanwhile));
}

static void sweep_and_unlock(void) {
    /* A signal handler could move a pointer behind the scan; cancelling would strand the world. */
    sigset_t every_signal, blocked;
    int cancel_state;
    sigfillset(&every_signal);
    pthread_sigmask(SIG_SETMASK, &every_signal, &blocked);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sweep();
    unlock(&sweep_lock);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

void sweep_if_due(void) {
    if (!is_due() || !try_lock(&sweep_lock)) return;
    if (is_due()) {
        sweep_and_unlock();
    } else {
        unlock(&sweep_lock);
    }
}

void sweep_now(void) {
    if (holds_every_lock) return;
    lock(&sweep_lock);
    sweep_and_unlock();
}

void sweep_each_lock(lock_action *action) { action(&sweep_lock); }
