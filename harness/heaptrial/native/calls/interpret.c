/* Follows a sequence's lines, one at a time, each in the thread that it names. */
#define _GNU_SOURCE
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inside.h"

struct hooks hooks;

static const struct sequence *running;
static struct worker {
    pthread_t thread;
    sem_t go, done;
    size_t at;
    bool is_started, has_left;
} workers[MAX_THREADS];

_Noreturn void conclude(unsigned promise, size_t value) {
    if (!shared->run.verdict.promise) {
        shared->run.verdict = shared->run.doing;
        shared->run.verdict.promise = promise;
        shared->run.verdict.value = value;
    }
    _exit(0);
}

void note(unsigned promise, size_t value) {
    const size_t count = shared->run.noted_count;
    for (size_t i = 0; i < count; i++) {
        if (shared->noted[i].promise == promise && shared->noted[i].op == shared->run.doing.op)
            return;
    }
    if (count == COUNT(shared->noted)) return;
    shared->noted[count] = shared->run.doing;
    shared->noted[count].promise = promise;
    shared->noted[count].value = value;
    shared->run.noted_count++;
}

/* A process has ended, and if that was before its time, this is the verdict. */
void record_death(int status) {
    if (shared->run.verdict.promise || (status == 0 && shared->run.finished)) return;
    struct verdict *verdict = &shared->run.verdict;
    *verdict = shared->run.doing;
    verdict->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    verdict->value = WIFEXITED(status) ? (size_t)WEXITSTATUS(status) : 0;
    /* Another thread can die while this one touches a block. */
    const bool is_fault = verdict->signal == SIGSEGV || verdict->signal == SIGBUS;
    if (verdict->promise == PROMISE_inaccessible && !is_fault) verdict->promise = PROMISE_crash;
    if (verdict->signal == SIGKILL || verdict->signal == SIGXCPU)
        verdict->promise = PROMISE_limited;
}

void start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    if (pthread_create(thread, NULL, work, argument) != 0) conclude(PROMISE_limited, 0);
}

static void enter(size_t at, unsigned op) {
    shared->run.doing = (struct verdict){.promise = PROMISE_crash, .op = op, .at = at};
    shared->run.progress++;
}

static _Noreturn void finish(size_t at) {
    enter(at, OP_end);
    check_every_block();
    enter(at, OP_end);
    shared->run.finished = true;
    if (hooks.unchecked) _exit(0);
    exit(0);
}

static size_t end_of(size_t at) {
    for (size_t depth = 1; ++at < running->length;) {
        if (traits_of(running->calls[at].op) & OPENS) depth++;
        if (running->calls[at].op == OP_end && --depth == 0) break;
    }
    return at;
}

static size_t handler_size;

static void allocate_in_handler(void) { free(malloc(handler_size)); }

static void fork_once(size_t at) {
    enter(at, OP_fork);
    shared->tally.calls[OP_fork]++;
    const pid_t child = fork();
    if (child < 0) conclude(PROMISE_limited, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        memset(workers, 0, sizeof workers);
        forget_busy();
        run_lines(at + 1, end_of(at));
        finish(at);
    }
    int status;
    const pid_t parent = shared->run.process;
    shared->run.process = child;
    while (waitpid(child, &status, 0) != child) continue;
    shared->run.process = parent;
    record_death(status);
    if (shared->run.verdict.promise) _exit(0);
    shared->run.finished = false;
}

static void run_here(size_t at) {
    const struct call *call = &running->calls[at];
    if (call->op != OP_fork) return perform(call);
    for (uint32_t i = 0; i < call->count; i++) fork_once(at);
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void take_turns(void *argument) {
    struct worker *worker = argument;
    for (;; sem_post(&worker->done)) {
        wait_for(&worker->go);
        const unsigned op = running->calls[worker->at].op;
        if (op == OP_join || op == OP_leave) return;
        run_here(worker->at);
    }
}

static void *serve(void *argument) {
    struct worker *worker = argument;
    take_turns(worker);
    if (running->calls[worker->at].op == OP_leave) {
        static pthread_key_t key; /* made late, so that the allocator's own destructors run first */
        static bool has_key;
        if (!has_key && pthread_key_create(&key, take_turns) != 0) conclude(PROMISE_limited, 0);
        has_key = true;
        pthread_setspecific(key, worker);
        sem_post(&worker->done);
    }
    return NULL;
}

static void run_in_thread(size_t at) {
    const struct call *call = &running->calls[at];
    struct worker *worker = &workers[call->thread % MAX_THREADS];
    if (call->op == OP_join && !worker->is_started) return;
    if (call->op == OP_leave && worker->has_left) return;
    if (!worker->is_started) {
        sem_init(&worker->go, 0, 0);
        sem_init(&worker->done, 0, 0);
        start_thread(&worker->thread, serve, worker);
        shared->tally.calls[OP_join]++;
    }
    worker->at = at;
    sem_post(&worker->go);
    if (call->op == OP_join) pthread_join(worker->thread, NULL);
    else wait_for(&worker->done);
    worker->is_started = call->op != OP_join;
    worker->has_left = worker->is_started && (worker->has_left || call->op == OP_leave);
}

void run_lines(size_t from, size_t to) {
    for (size_t at = from; at < to; at++) {
        const struct call *call = &running->calls[at];
        const size_t last = traits_of(call->op) & OPENS ? end_of(at) : at;
        enter(at, call->op);
        switch (call->op) {
        case OP_end: break;
        case OP_touch: dense_bytes = call->size; break;
        case OP_atfork:
            handler_size = call->size;
            pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
            break;
        case OP_pause: usleep((useconds_t)call->size * 1000); break;
        case OP_await: await_busy(call->count); break;
        case OP_screen: screen_growth(call, at + 1, last); break;
        case OP_cycle: prove_growth(call, at + 1, last); break;
        case OP_repeat:
            for (uint32_t i = 0; i < call->count; i++) run_lines(at + 1, last);
            break;
        default:
            if (traits_of(call->op) & BUSY) start_busy(call);
            else if (call->thread) run_in_thread(at);
            else if (call->op != OP_join && call->op != OP_leave) run_here(at);
        }
        at = last;
    }
}

_Noreturn void interpret(const struct sequence *sequence) {
    running = sequence;
    shared->run.began = true;
    run_lines(0, sequence->length);
    finish(sequence->length);
}
