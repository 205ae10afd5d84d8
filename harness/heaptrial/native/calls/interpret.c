/* Follows a sequence's lines, one at a time, each in the thread that it names. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inside.h"
#include "operators.h"

#define PAUSE_STEP_MS 50

struct hooks hooks;

const struct sequence *running;
static size_t lines_run_ahead;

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

void enter_line(size_t at, unsigned op) {
    shared->run.doing = (struct verdict){.promise = PROMISE_crash, .op = op, .at = at};
    shared->run.progress++;
}

static _Noreturn void finish(size_t at) {
    enter_line(at, OP_end);
    check_every_block();
    enter_line(at, OP_end);
    shared->run.finished = true;
    if (hooks.unchecked) _exit(0);
    exit(0);
}

size_t end_of(size_t at) {
    for (size_t depth = 1; ++at < running->length;) {
        if (traits_of(running->calls[at].op) & OPENS) depth++;
        if (running->calls[at].op == OP_end && --depth == 0) break;
    }
    return at;
}

static size_t handler_size;

static void allocate_in_handler(void) { free(malloc(handler_size)); }

static void fork_once(size_t at) {
    enter_line(at, OP_fork);
    shared->tally.calls[OP_fork]++;
    shared->tally.asked[PROMISE_forked_child_fails]++;
    const pid_t child = fork();
    if (child < 0) conclude(PROMISE_limited, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        forget_threads();
        forget_race();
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

/* In steps, so that it is not taken for a deadlock. */
static void sleep_for(size_t milliseconds) {
    for (size_t step; milliseconds; milliseconds -= step) {
        step = milliseconds < PAUSE_STEP_MS ? milliseconds : PAUSE_STEP_MS;
        usleep((useconds_t)step * 1000);
        shared->run.progress++;
    }
}

void run_here(size_t at) {
    const struct call *call = &running->calls[at];
    if (call->op >= OP_OWN || traits_of(call->op) & (TAKES_BLOCK | ADMINISTERS)) perform(call);
    else if (traits_of(call->op) & (DISTURBS | PROBES)) perform_refusal(call);
    else if (call->op == OP_strerror) strerror(-1);
    for (uint32_t i = 0; call->op == OP_fork && i < call->count; i++) fork_once(at);
}

void run_lines(size_t from, size_t to) {
    for (size_t at = from; at < to; at++) {
        const struct call *call = &running->calls[at];
        size_t last = traits_of(call->op) & OPENS ? end_of(at) : at;
        enter_line(at, call->op);
        switch (call->op) {
        case OP_end: break;
        case OP_touch: dense_bytes = call->size, spares_middle = call->extra; break;
        case OP_atfork:
            handler_size = call->size;
            pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler);
            break;
        case OP_pause: sleep_for(call->size); break;
        case OP_await: await_busy(call->count); break;
        case OP_screen: screen_growth(call, at + 1, last); break;
        case OP_cycle: prove_growth(call, at + 1, last); break;
        case OP_contend: contend(call, at + 1, last); break;
        case OP_preempt: run_race(at, ++last); break;
        case OP_lift: lift(); break;
        case OP_new_handler: install_new_handler(lift); break;
        case OP_repeat:
            for (uint32_t i = 0; i < call->count; i++) run_lines(at + 1, last);
            break;
        default:
            if (traits_of(call->op) & BUSY) start_busy(call);
            else if (call->thread) run_in_thread(at);
            else run_here(at);
        }
        at = last;
    }
}

_Noreturn void interpret(const struct sequence *sequence) {
    shared->run.began = true;
    run_lines(lines_run_ahead, sequence->length);
    finish(sequence->length);
}

void run_ahead(const struct sequence *sequence, size_t lines) {
    running = sequence;
    run_lines(0, lines);
    lines_run_ahead = lines;
}
