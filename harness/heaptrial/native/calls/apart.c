/* The fork server. It never allocates, so each child begins with the heap of a new process. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inside.h"

#define TICK_MS 10
#define NS_PER_MS 1000000
#define ASLEEP_TICKS 12
#define IDLE_MS 3000
#define CPU_SECONDS 6
#define MOAT_BYTES MIB

struct shared *shared;
volatile struct sweep *sweep;
unsigned patience_ms = 2000;

static sigset_t child_ended;

/* Counted in ticks, so that time spent stopped is left out. */
struct stall {
    unsigned long progress;
    unsigned ticks, ticks_asleep;
    struct activity first, last;
};

void *map_out_of_reach(size_t length, int fd) {
    char *room = mmap(NULL, length + 2 * MOAT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int flags = MAP_SHARED | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    if (room == MAP_FAILED) return room;
    return mmap(room + MOAT_BYTES, length, PROT_READ | PROT_WRITE, flags, fd, 0);
}

__attribute__((constructor)) static void prepare(void) {
    shared = map_out_of_reach(sizeof *shared, -1);
    if (shared == MAP_FAILED) {
        perror("preparing to run sequences");
        _exit(1);
    }
    sweep = &shared->sweep;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, NULL);
    /* With huge pages, a large block that is touched sparsely would be resident whole. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* Waiting for a busy machine's CPU is no hang. Sleeping with nobody left to wake it is. */
static bool has_hung(struct stall *stall) {
    if (stall->progress != shared->run.progress) {
        *stall = (struct stall){.progress = shared->run.progress};
        return false;
    }
    const struct activity now = activity_of(shared->run.process);
    if (stall->ticks++ == 0 || now.is_in_kernel_wait) {
        stall->ticks = 1;
        stall->first.waited_ns = now.waited_ns;
    }
    if (!stall->first.ran_ns) stall->first.ran_ns = now.ran_ns;
    const bool is_asleep = !now.is_awake && now.ran_ns == stall->last.ran_ns;
    stall->ticks_asleep = is_asleep ? stall->ticks_asleep + 1 : 0;
    stall->last = now;
    const int64_t ran_ms = (int64_t)(now.ran_ns - stall->first.ran_ns) / NS_PER_MS;
    const int64_t waited_ms = (int64_t)(now.waited_ns - stall->first.waited_ns) / NS_PER_MS;
    return stall->ticks_asleep >= ASLEEP_TICKS || ran_ms >= patience_ms ||
           (!now.is_awake && (int64_t)stall->ticks * TICK_MS - waited_ms >= IDLE_MS);
}

/* Memory and threads are the launcher's to watch. It kills the child, which counts as `limited`. */
static int supervise(pid_t child) {
    struct stall stall = {0};
    for (int status;;) {
        const bool is_tick =
            sigtimedwait(&child_ended, NULL, &(struct timespec){0, TICK_MS * NS_PER_MS}) < 0;
        if (waitpid(child, &status, WNOHANG) == child) return status;
        if (!is_tick || !has_hung(&stall)) continue;
        kill(child, SIGKILL);
        while (waitpid(child, &status, 0) != child) continue;
        if (!shared->run.verdict.promise) {
            shared->run.verdict = shared->run.doing;
            shared->run.verdict.promise = PROMISE_hang;
            shared->run.verdict.value = shared->run.process != child; /* in a child of its own */
        }
        return status;
    }
}

/* A process that a dead child had forked must not write into the next sequence's record. One that
   hangs in a fork handler has not yet asked to die with its parent. */
static void reap_orphans(void) {
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        const pid_t orphan = first_child();
        if (orphan > 0 && kill(orphan, SIGKILL) == 0) waitpid(orphan, NULL, 0);
        else usleep(TICK_MS * 1000);
    }
}

__attribute__((weak)) pid_t _Fork(void);

/* Without the allocator's fork handlers, the child is more like a new process, and a fault in them
   spoils only the sequences that fork. An allocator with threads of its own needs them. */
pid_t start_child(void) {
    static unsigned threads;
    if (!threads) threads = activity_of(getpid()).threads;
    return _Fork && threads == 1 && !hooks.unchecked ? _Fork() : fork();
}

static struct verdict run_in_child(const struct sequence *sequence) {
    running = sequence;
    static bool adopts_orphans;
    if (!adopts_orphans) adopts_orphans = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    shared->run.doing = (struct verdict){.promise = PROMISE_crash, .op = OP_fork};
    sweep->has_refused = sweep->may_stop = 0;
    listen_for_last_words();
    const pid_t child = start_child();
    if (child < 0) return (struct verdict){.promise = PROMISE_limited};
    if (child == 0) {
        shared->run.process = getpid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
        watch_own_death();
        interpret(sequence);
    }
    __sync_bool_compare_and_swap(&shared->run.process, 0, child);
    record_death(supervise(child));
    if (shared->run.process != child) reap_orphans();
    return shared->run.verdict;
}

struct verdict try_sequence(const struct sequence *sequence) { return try_player(sequence, sequence); }

struct verdict try_player(const struct sequence *sequence, const struct sequence *played) {
    const struct demand demand = demand_of(played);
    memset(&shared->run, 0, sizeof shared->run);
    if (demand.first_unaffordable < played->length) return (struct verdict){.promise = PROMISE_limited};
    const int turn = demand.is_huge ? take_turn_for_huge_requests() : -1;
    const struct verdict verdict = run_in_child(sequence);
    if (turn >= 0) end_turn(turn);
    return verdict;
}
