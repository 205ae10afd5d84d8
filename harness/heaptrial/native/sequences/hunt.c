/* Usage: hunt COUNT SECONDS [refusals|races] <SEED.
   Tries COUNT sequences, as far as SECONDS of CPU time allow. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sequences.h"

/* How often a sequence is run again without the line that ended it. */
#define MOST_RETRIES 3

#define MOST_THEMES 8
/* A seed's remainder numbers the batch, so that the next goes on where a slow one stopped. */
#define BATCH_NUMBERS 256
#define MOST_OF_ONE_SWEEP 0.08
/* Sweeps wait for the CPU at every switch, so on a busy machine they end before their time. */
#define MOST_SWEEP_WALL_SECONDS 150

/* Each theme has its own share of a batch's time, so that a slow one starves no other. They come in
   turn, not by chance, so that a short batch has some of each. A digit is a theme. */
static const struct batch {
    const char *name, *turns;
    struct {
        theme *add;
        double share;
        unsigned stride; /* in turns, from the start of one batch to that of the next */
    } themes[MOST_THEMES];
} batches[] = {
    {"", "01625010400201630102501060021054",
     {{add_mixed, 0.18, 0}, {add_ladders, 0.16, 0}, {add_giant, 0.08, 0}, {add_crowd, 0.12, 0},
      {add_busy, 0.16, 0}, {add_growth, 0.2, 0}, {add_resizes, 0.1, 0}}},
    {"refusals", "00100100103405100100162",
     {{add_refusal, 0.5, 29}, {add_defence, 0.22, 17}, {add_refused_purge, 0.08, 1},
      {add_hopeless_new, 0.02, 0}, {add_exhaustion, 0.06, 3}, {add_refused_table, 0.08, 1},
      {add_spent_reserve, 0.04, 1}}},
    {"races", "00000200003400310400230003",
     {{add_race, 0.62, 37}, {add_purge_race, 0.11, 3}, {add_contention, 0.07, 5},
      {add_lifetimes, 0.1, 4}, {add_table_race, 0.1, 3}}},
};

struct abilities can;
static const char *unable = "";
static unsigned tried, limited, skipped, unaffordable;

static void drop_line(struct sequence *sequence, size_t at) {
    struct call *line = &sequence->calls[at];
    memmove(line, line + 1, (--sequence->length - at) * sizeof *line);
}

/* Says whether there were any. This depends on the sequence alone, and not on how it goes. */
static bool drop_unaffordable_lines(struct sequence *sequence) {
    const size_t length = sequence->length;
    for (size_t at; (at = demand_of(sequence).first_unaffordable) < sequence->length;) drop_line(sequence, at);
    return sequence->length < length;
}

static void try_one(struct sequence *sequence) {
    for (unsigned retries = 0; retries <= MOST_RETRIES; retries++) {
        const struct verdict verdict = try_sequence(sequence);
        struct verdict noted[COUNT(shared->noted)];
        const size_t noted_count = shared->run.noted_count;
        memcpy(noted, shared->noted, sizeof noted);
        if (!shared->run.began) { /* the fork that starts each sequence is itself at fault */
            *sequence = (struct sequence){1, {{OP_fork, .count = 1}}};
        }
        /* The rest is the plain sequences' to find. */
        const bool is_of_handler = has_op(sequence, OP_new_handler);
        for (size_t i = 0; i < noted_count; i++) {
            if (is_of_handler ? noted[i].promise == PROMISE_handler_skipped : !style.is_scene)
                follow_up(sequence, noted[i], (struct point){0});
        }
        limited += verdict.promise == PROMISE_limited;
        const bool needs_handler = verdict.promise == PROMISE_hang || traits_of(verdict.op) & NOTHROW;
        if (verdict.promise <= PROMISE_limited || (is_of_handler && !needs_handler)) return;
        follow_up(sequence, verdict, (struct point){0});
        if (verdict.at >= sequence->length || !(traits_of(verdict.op) & TAKES_BLOCK) ||
            verdict.promise == PROMISE_hang)
            return;
        drop_line(sequence, verdict.at);
    }
}

/* What goes wrong undisturbed is an ordinary finding. */
static void try_disturbed(struct sequence *sequence, double seconds) {
    struct call *line = &sequence->calls[line_with(sequence, DISTURBS)];
    if ((line->op == OP_preempt && !can.preempt) || sweep_points(sequence, seconds)) return;
    *line = (struct call){OP_start, .count = 1};
    try_one(sequence);
}

static const struct batch *batch_named(const char *name) {
    for (size_t i = 0; i < COUNT(batches); i++) {
        if (strcmp(batches[i].name, name) == 0) return &batches[i];
    }
    return NULL;
}

static void print_counts(const char *key, const uint64_t *counts, unsigned length,
                         const char *(*name)(unsigned)) {
    const char *comma = "";
    print("\"%s\":{", key);
    for (unsigned i = 0; i < length; i++) {
        if (!counts[i]) continue;
        if (name) print("%s\"%s\":%llu", comma, name(i), (unsigned long long)counts[i]);
        else print("%s\"%u\":%llu", comma, i, (unsigned long long)counts[i]);
        comma = ",";
    }
    print("},");
}

static void print_tally(void) {
    print("\nheaptrial tried {");
    print_counts("calls", shared->tally.calls, OP_OWN, op_name);
    print_counts("size_bits", shared->tally.sizes, COUNT(shared->tally.sizes), NULL);
    print_counts("asked", shared->tally.asked, PROMISE_COUNT, promise_name);
    print("\"unaffordable\":%u,\"affordable_mib\":%zu,", unaffordable, affordable_bytes() / MIB);
    print("\"unable\":[%s],", unable);
    print("\"sequences\":%u,\"limited\":%u,\"skipped\":%u,\"unsettled\":%u}\n", tried, limited,
          skipped, effort.unsettled);
}

int main(int argc, char **argv) {
    static struct sequence sequence;
    char text[32] = "";
    const struct batch *batch = batch_named(argc == 4 ? argv[3] : "");
    if (argc < 3 || !batch || read(STDIN_FILENO, text, sizeof text - 1) <= 0) {
        print("usage: echo SEED | %s COUNT SECONDS [refusals|races]\n", argv[0]);
        return 2;
    }
    const uint64_t seed = strtoull(text, NULL, 10), count = strtoull(argv[1], NULL, 10);
    const double seconds = strtod(argv[2], NULL);
    const time_t latest = time(NULL) + MOST_SWEEP_WALL_SECONDS;
    double spent[MOST_THEMES] = {0};
    uint64_t turns[MOST_THEMES];
    for (size_t i = 0; i < MOST_THEMES; i++) turns[i] = seed % BATCH_NUMBERS * batch->themes[i].stride;
    if (batch == batch_named("refusals") && !(can.refuse = can_refuse()))
        unable = "\"refuse system calls\"";
    if (batch == batch_named("races") && !(can.preempt = can_preempt()))
        unable = "\"stop a thread inside the allocator\"";
    learn_class_edges();
    shared->tally = (struct tally){0};
    for (uint64_t index = 0; index < count; index++) {
        const int which = batch->turns[index % strlen(batch->turns)] - '0';
        const double left = batch->themes[which].share * seconds - spent[which];
        seed_draws(seed, index);
        batch->themes[which].add(&sequence, turns[which]++);
        unaffordable += drop_unaffordable_lines(&sequence);
        if (left < 0 || (*batch->name && time(NULL) > latest)) {
            skipped++;
            continue;
        }
        const double began = cpu_seconds() - effort.seconds;
        if (has_trait(&sequence, DISTURBS)) try_disturbed(&sequence, seconds * MOST_OF_ONE_SWEEP);
        else try_one(&sequence);
        tried++;
        spent[which] += cpu_seconds() - effort.seconds - began;
    }
    print_tally();
    return 0;
}
