/* A real thread for each of the program's. The first also decodes, while the others sleep. */
#define _GNU_SOURCE
#include "replayer.h"

static uint32_t unfinished;

static void *work(void *argument) {
    struct worker *worker = argument;
    for (uint32_t turns = 0;; turns++) {
        while (!sleep_while(&worker->turns, turns, 0)) continue;
        if (worker->ending) return NULL;
        perform(worker);
        if (ADD(&unfinished, -1u) == 1) wake(&unfinished);
    }
}

static void give_turn(struct worker *worker) {
    ADD(&worker->turns, 1);
    wake(&worker->turns);
}

static void start_worker(struct worker *worker) {
    int error = pthread_create(&worker->thread, NULL, work, worker);
    if (error) fail("a thread did not start: %s", strerror(error));
    worker->running = true;
    process.workers_running++;
}

void run_workers(const uint16_t *threads, unsigned count) {
    STORE(&unfinished, 0);
    for (unsigned i = 0; i < count; i++) {
        struct worker *worker = &process.workers[threads[i]];
        if (!threads[i]) continue;
        if (only_checking) {
            perform(worker);
            continue;
        }
        if (!worker->running) start_worker(worker);
        ADD(&unfinished, 1);
        give_turn(worker);
    }
    if (process.workers[0].first) perform(&process.workers[0]);
    for (uint32_t left; (left = LOAD(&unfinished));) sleep_while(&unfinished, left, 0);
    for (unsigned i = 0; i < count; i++) process.workers[threads[i]].first = 0;
}

void end_worker(struct worker *worker) {
    if (!worker->running) return;
    worker->ending = true;
    give_turn(worker);
    pthread_join(worker->thread, NULL);
    *worker = (struct worker){0};
    process.workers_running--;
}
