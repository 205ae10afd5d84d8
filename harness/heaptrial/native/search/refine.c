/* Samples an attack that hit, in processes with new layouts, and makes it as small as it can be. */
#include "search.h"

#define SURE_RUNS 6
#define SAMPLED_RUNS 32
#define LEAST_HITS 3
#define PLAIN_SIZE 16
#define LONG_RUN 256

static struct attack *best;
static struct refined *result;
static double shrink_until;

static void note_hit(void) {
    result->size = stage->seen.size;
    result->calls = stage->seen.calls;
}

/* Stops early when every run hits, or none does. The effort is the most that a hit took. */
static double sample_rate(void) {
    size_t hits = 0, runs = 0, most_calls = 0;
    copy_attack(&stage->attack, best);
    while (runs < SAMPLED_RUNS && !(runs == SURE_RUNS && hits == runs) &&
           !(runs >= SAMPLED_RUNS / 2 && !hits)) {
        runs++;
        if (reaches_afresh(result->goal)) {
            hits++;
            note_hit();
            if (result->calls > most_calls) most_calls = result->calls;
        }
        if (runs >= SURE_RUNS && cpu_seconds() > shrink_until + 1) break;
    }
    result->calls = most_calls;
    return hits < LEAST_HITS ? 0 : (double)hits / (double)runs;
}

/* Whether the attack on the stage works about as often as the best one. */
static bool works(void) {
    if (cpu_seconds() > shrink_until) return false;
    const bool is_sure = result->rate == 1;
    if (is_sure && !reaches_in_fork(result->goal)) return false;
    const size_t hits_due = is_sure ? 3 : 6;
    const size_t misses_allowed = (size_t)((double)hits_due * (1 - result->rate) / result->rate);
    for (size_t hits = 0, misses = 0; hits < hits_due;) {
        if (reaches_afresh(result->goal))
            hits++;
        else if (++misses > misses_allowed)
            return false;
    }
    return true;
}

static bool keep_if_it_works(void) {
    if (!works() || band_of(stage->seen.size) != band_of(result->size)) return false;
    note_hit();
    copy_attack(best, &stage->attack);
    return true;
}

static bool has_size(const struct sequence *sequence, size_t size) {
    for (size_t line = 0; line < sequence->length; line++) {
        const struct call *call = &sequence->calls[line];
        if (call->size == size) return true;
        if (call->step && size > call->size && (size - call->size) % call->step == 0) return true;
    }
    return false;
}

/* Sizes are lowered together, further down: one at a time, they would only drift apart. */
static bool still_works(const struct sequence *sequence, void *unused) {
    (void)unused;
    for (size_t line = 0; line < sequence->length; line++) {
        const struct call *call = &sequence->calls[line];
        if (call->op == OP_memalign || !has_size(&best->sequence, call->size)) return false;
        stage->attack.sequence.calls[line] = *call;
    }
    stage->attack.sequence.length = sequence->length;
    stage->attack.misuse = best->misuse;
    return sequence->length > 0 && keep_if_it_works();
}

static void stage_resized(size_t from, size_t to) {
    copy_attack(&stage->attack, best);
    for (size_t line = 0; line < best->sequence.length; line++) {
        if (best->sequence.calls[line].size == from) stage->attack.sequence.calls[line].size = to;
    }
}

/* The farthest size towards `limit` that it still works at: by doublings, and then by halving. */
static size_t farthest_size(size_t size, size_t limit) {
    size_t good = size, bad = 0;
    while (good != limit &&
           (bad ? (good > bad ? good - bad : bad - good) > 1 + good / 4096 : true)) {
        size_t next = bad ? (good + bad) / 2 : limit > good ? good * 2 : good / 2;
        if (!bad && (limit > good ? next > limit : next < limit)) next = limit;
        stage_resized(size, next);
        *(works() ? &good : &bad) = next;
    }
    return good;
}

static void simplify_sizes(void) {
    for (size_t line = 0; line < best->sequence.length; line++) {
        const size_t size = best->sequence.calls[line].size;
        if (!size || size == result->size) continue;
        stage_resized(size, result->size);
        if (keep_if_it_works() || size == PLAIN_SIZE) continue;
        stage_resized(size, PLAIN_SIZE);
        keep_if_it_works();
    }
}

static void simplify_misuse(void) {
    for (size_t i = 0; i < HEADER_WORDS && best->misuse.kind == MISUSE_free_forged; i++) {
        copy_attack(&stage->attack, best);
        stage->attack.misuse.words[i] = 0;
        if (best->misuse.words[i]) keep_if_it_works();
    }
    if (first_goal_of(best->misuse.kind) != GOAL_UNNOTICED_OVERFLOW || best->misuse.offset == 1)
        return;
    copy_attack(&stage->attack, best);
    stage->attack.misuse.offset = 1;
    keep_if_it_works();
}

/* Long runs are cut first, trying the shortest first, since they make every other try slow. */
static void cut_long_runs(void) {
    for (size_t line = 0; line < best->sequence.length; line++) {
        const uint32_t count = best->sequence.calls[line].count;
        for (uint32_t fewer = 1;
             count >= LONG_RUN && fewer <= count / 4 && cpu_seconds() < shrink_until; fewer *= 8) {
            copy_attack(&stage->attack, best);
            stage->attack.sequence.calls[line].count = fewer;
            if (!reaches_afresh(result->goal) || !reaches_afresh(result->goal) ||
                !reaches_afresh(result->goal))
                continue;
            copy_attack(best, &stage->attack);
            break;
        }
    }
}

static void shrink_lines(void) {
    static struct attack copy;
    copy_attack(&copy, best);
    shrink(&copy.sequence, still_works, NULL);
}

static bool has_misuse(const struct sequence *sequence) {
    for (size_t line = 0; line < sequence->length; line++) {
        if (sequence->calls[line].op == OP_misuse) return true;
    }
    return false;
}

/* The least power of two that serves, since the size that was drawn means nothing to a reader. */
static void choose_round_size(void) {
    size_t size = PLAIN_SIZE;
    while (size < result->least_size || band_of(size) < band_of(result->size)) size *= 2;
    if (size > result->most_size) return;
    stage_resized(result->size, size);
    keep_if_it_works();
}

bool refine(struct attack *attack, struct refined *refined, double deadline) {
    best = attack;
    result = refined;
    shrink_until = deadline;
    cut_long_runs();
    if (!(result->rate = sample_rate())) return false;
    static struct attack unshrunk;
    const struct refined at_first = *result;
    copy_attack(&unshrunk, best);
    shrink_lines();
    simplify_sizes();
    simplify_misuse();
    shrink_lines();
    const double rate = sample_rate();
    if (rate >= result->rate / 2) {
        result->rate = rate;
    } else {
        copy_attack(best, &unshrunk);
        *result = at_first;
    }
    if (!has_misuse(&best->sequence)) best->misuse.kind = MISUSE_none;
    result->least_size = result->most_size = result->size;
    if (!has_size(&best->sequence, result->size)) return true;
    result->least_size =
        farthest_size(result->size, result->size < PLAIN_SIZE ? result->size : PLAIN_SIZE);
    result->most_size =
        farthest_size(result->size, result->size < 64 * MIB ? 64 * MIB : result->size);
    choose_round_size();
    return true;
}

static void print_misuse(const struct misuse *misuse) {
#define AS_MISUSE_NAME(name, goal, later) #name,
    print("{\"kind\":\"%s\",\"slot\":%zu,\"offset\":%zu",
          (const char *[]){MISUSES(AS_MISUSE_NAME)}[misuse->kind], misuse->slot, misuse->offset);
    if (misuse->kind >= MISUSE_link_by_xor && misuse->other != NO_SLOT)
        print(",\"other\":%zu", misuse->other);
    const bool has_target = misuse->kind >= MISUSE_link_plainly && misuse->kind != MISUSE_copy_link;
    if (has_target && misuse->target != NO_SLOT) print(",\"target\":%zu", misuse->target);
    for (size_t i = 0; i < HEADER_WORDS; i++)
        print("%s%lu", i ? "," : ",\"words\":[", (unsigned long)misuse->words[i]);
    print("]}");
}

void print_finding(const struct attack *attack, const struct refined *refined) {
    print(
        "\nheaptrial lead {\"goal\":\"%s\",\"size\":%zu,\"sizes\":[%zu,%zu],\"effort\":%zu,\"rate\":%.3f",
        goal_names[refined->goal], refined->size, refined->least_size, refined->most_size,
        refined->calls, refined->rate);
    print(",\"knows_usable_size\":%s,\"calls\":", stage->ignores_usable_size ? "false" : "true");
    print_calls(&attack->sequence);
    if (attack->misuse.kind != MISUSE_none) {
        print(",\"misuse\":");
        print_misuse(&attack->misuse);
    }
    print("}\n");
}
