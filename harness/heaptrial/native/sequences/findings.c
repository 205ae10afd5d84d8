/* Takes a fault that a sequence showed, shrinks the sequence, and reports it. */
#include <string.h>

#include "sequences.h"

/* CPU time for shrinking one finding: less for an answer, or late in a costly batch. */
#define FINDING_SECONDS 2.0
#define AMPLE_SECONDS 4.0
#define HURRIED_SECONDS 0.2
/* After this, only a new promise or function is followed up, and no longer a new setting. */
#define VARIANT_SECONDS 1.0
#define FLAKY_TRIES 6
#define RACE_REPEATS 4
#define SHORT_PATIENCE_MS 200
#define MOST_SUSPICIONS 2
#define RECHECK_MS 120
#define LONG_PAUSE_MS 100
#define MOST_AT_ONE_SITE 4
#define MOST_GENERAL 2
#define WIDTH 256
#define WINDOW_BYTES (8 * MIB)
#define FIRST_WINDOW_ROUNDS 4096
#define WINDOW_THREADS 1024
#define THREAD_TABLE_BYTES 320
#define FILLING_THREADS 32
#define FILLING_BLOCKS 32
#define FILLING_BYTES (2 * MIB)
#define MOST_FILLING_ROUNDS 256
#define LONG_PROOF_SECONDS 0.4
#define MAPPED_WINDOW_ROUNDS 2048

struct effort effort;

struct target {
    struct verdict verdict;
    struct point point;
    unsigned tries;
    double deadline;
};

static bool is_growth(unsigned promise) {
    return promise == PROMISE_memory_growth || promise == PROMISE_address_growth;
}

static bool is_death(unsigned promise) {
    return promise == PROMISE_crash || promise == PROMISE_hang;
}

/* Shrinking may exchange a function for a plainer one of its kind. */
static bool is_same(struct verdict one, struct verdict other) {
    const unsigned kind = is_death(one.promise) ? TAKES_BLOCK : 0;
    return one.promise == other.promise && one.signal == other.signal &&
           (traits_of(one.op) & kind) == (traits_of(other.op) & kind);
}

static bool shows(const struct sequence *sequence, struct target *target) {
    struct point near[16];
    const size_t points = points_near(sequence, target->point, target->verdict.promise, near);
    for (size_t i = 0; i < target->tries * points; i++) {
        struct verdict seen = try_at(sequence, near[i % points]);
        for (size_t at = 0; at < shared->run.noted_count && !is_same(seen, target->verdict); at++) {
            seen = shared->noted[at];
        }
        if (is_same(seen, target->verdict)) {
            target->verdict = seen;
            target->point = near[i % points];
            return true;
        }
    }
    return false;
}

/* A program's mappings differ a little from the hunt's, so it must not need a limit's very edge. */
static bool shows_on_both_sides_of_limit(const struct sequence *sequence, struct target target) {
    static struct sequence moved;
    const size_t at = line_with(sequence, LIMITS);
    if (at == sequence->length || target.point.number < 2) return true;
    const size_t spare = sequence->calls[at].size, margin = spare / 32;
    moved = *sequence;
    moved.calls[at].size = spare - margin;
    if (!shows(&moved, &target)) return false;
    moved.calls[at].size = spare + margin;
    return shows(&moved, &target);
}

static bool still_shows(const struct sequence *sequence, void *context) {
    struct target *target = context;
    return cpu_seconds() < target->deadline && shows_on_both_sides_of_limit(sequence, *target) &&
           shows(sequence, target);
}

/* Most faults need only the lines on the failing call's blocks. */
static void slice(struct sequence *sequence, struct target *target) {
    static struct sequence part;
    const size_t failing = target->verdict.at;
    if (failing >= sequence->length) return;
    part.length = 0;
    for (size_t at = 0; at <= failing; at++) {
        const struct call *call = &sequence->calls[at];
        if (call->op == OP_touch || share_slots(call, &sequence->calls[failing]))
            part.calls[part.length++] = *call;
    }
    if (shows(&part, target)) *sequence = part;
}

/* Sleep counts against no deadline, so such a sequence is reported as it is. */
static bool sleeps_long(const struct sequence *sequence) {
    for (size_t at = 0; at < sequence->length; at++) {
        if (sequence->calls[at].op == OP_pause && sequence->calls[at].size > LONG_PAUSE_MS) return true;
    }
    return false;
}

static void repeat_races(struct sequence *sequence) {
    for (struct call *call = sequence->calls; call < sequence->calls + sequence->length; call++) {
        const bool is_timed = call->op == OP_fork || call->op == OP_await;
        if (is_timed && has_trait(sequence, BUSY)) call->count *= RACE_REPEATS;
        if (call->op == OP_contend) call->count *= 2;
    }
}

/* A program starts up with a few calls more or fewer, so a loop must not stop at the very edge. */
static void lengthen_loops(struct sequence *sequence) {
    for (size_t at = 0; at < sequence->length; at++) {
        struct call *call = &sequence->calls[at];
        if (call->op == OP_repeat && call->count > 8) call->count += call->count / 2;
    }
}

/* Rapid growth shows in few rounds, even once a line is down to one of its blocks. */
static void hasten(struct sequence *sequence, struct verdict verdict) {
    const size_t enough = verdict.promise == PROMISE_address_growth ? 256 * MIB : 4 * MIB;
    const size_t rounds = 4 + enough * 1024 / (verdict.value + 1);
    for (size_t at = 0; at < sequence->length; at++) {
        struct call *call = &sequence->calls[at];
        if (call->op == OP_screen && call->count > rounds) call->count = (uint32_t)rounds;
    }
}

/* Most growth is a cache filling, and a longer run dismisses it for less than shrinking costs. */
static bool keeps_growing(const struct sequence *sequence, struct verdict verdict) {
    static struct sequence longer;
    longer = *sequence;
    for (size_t at = 0; at < longer.length; at++) {
        if (longer.calls[at].op == OP_screen) longer.calls[at].size = RECHECK_MS;
    }
    return shows(&longer, &(struct target){verdict, .tries = 1});
}

/* Many blocks for each one, so that a leak of a few bytes adds up in few rounds, and a quarantine
   of small blocks is soon full. */
static void widen(struct sequence *sequence, struct target *target) {
    static struct sequence wide;
    if (target->verdict.value / 1024 >= PAGE) return;
    wide = *sequence;
    uint32_t lowest = MAX_SLOTS;
    for (size_t at = 0; at < wide.length; at++) {
        if (traits_of(wide.calls[at].op) & TAKES_BLOCK && wide.calls[at].slot < lowest)
            lowest = wide.calls[at].slot;
    }
    bool is_small = true;
    for (size_t at = 0; at < wide.length; at++) {
        struct call *call = &wide.calls[at];
        if (!(traits_of(call->op) & TAKES_BLOCK)) continue;
        if (call->count > 1 || call->slot - lowest >= MAX_SLOTS / WIDTH) return;
        call->slot = (call->slot - lowest) * WIDTH;
        call->count = WIDTH;
        is_small &= !(traits_of(call->op) & (ALLOCATES | RESIZES)) || call->size < PAGE;
    }
    struct target wider = *target;
    const bool is_faster = shows(&wide, &wider) && wider.verdict.value > 16 * target->verdict.value;
    if (is_faster) *target = wider;
    if (is_faster || is_small) *sequence = wide;
}

static void set_windows(struct sequence *sequence, size_t rounds, size_t rate, bool is_mapped) {
    for (size_t at = 0; at < sequence->length; at++) {
        if (sequence->calls[at].op != OP_screen && sequence->calls[at].op != OP_cycle) continue;
        sequence->calls[at] = (struct call){OP_cycle, .count = (uint32_t)rounds,
                                            .size = rate * rounds / 1024 / 2, .extra = is_mapped};
    }
}

/* A quarantine or a cache grows too, for a while. Only growth that goes on is a finding, so the
   windows are lengthened until each adds WINDOW_BYTES, or they take too long. */
static bool prove_growth(struct sequence *sequence, struct target *target) {
    widen(sequence, target);
    const bool is_mapped = target->verdict.promise == PROMISE_address_growth;
    const size_t rate = target->verdict.value + 1;
    const size_t enough = is_mapped ? MAPPED_WINDOW_ROUNDS : WINDOW_BYTES * 1024 / rate + 1;
    target->tries = 1;
    static struct sequence longer;
    bool is_last = false;
    for (size_t rounds = FIRST_WINDOW_ROUNDS;; rounds *= 4) {
        const double began = cpu_seconds();
        longer = *sequence;
        set_windows(&longer, rounds < enough ? rounds : enough, rate, is_mapped);
        if (!shows(&longer, target)) return false;
        /* A finding's program runs many times, so the longest proof is not the one reported. */
        if (is_last) return true;
        *sequence = longer;
        if (rounds >= enough) return true;
        is_last = cpu_seconds() - began > LONG_PROOF_SECONDS;
    }
}

static void report(struct sequence *sequence, struct verdict verdict, struct point point) {
    for (struct call *call = sequence->calls; call < sequence->calls + sequence->length; call++) {
        if (call->op == OP_refuse) call->size = point.number;
        if (call->op == OP_preempt) call->size = point.instruction;
    }
    print("\nheaptrial finding "
          "{\"promise\":\"%s\",\"op\":\"%s\",\"at\":%zu,\"signal\":%d,\"value\":%zu,\"site\":%u,"
          "\"has_cxx_library\":%s,\"calls\":",
          promise_name(verdict.promise), op_name(verdict.op), verdict.at, verdict.signal,
          verdict.value, verdict.site, is_provided(OP_new) ? "true" : "false");
    print_calls(sequence);
    print("}\n");
}

/* For each promise and family of functions: how often shrinking showed that the function itself
   did not matter. The rest of the family would end in the same program. */
static uint8_t *times_general(struct verdict verdict) {
    static uint8_t times[PROMISE_COUNT][8];
    const unsigned traits = traits_of(verdict.op);
    const unsigned family = !!(traits & CXX) + 2 * !!(traits & (ALIGNED | PAGED)) + 4 * !!(traits & RESIZES);
    return &times[verdict.promise][family];
}

/* One fault shows again and again, so each promise, function and setting is followed up once. */
static bool is_new(const struct sequence *sequence, struct verdict verdict) {
    static struct verdict known[1024];
    static size_t count;
    /* Where two threads meet, or after a refusal, any call may be the one that shows the harm. */
    const bool is_disturbed = has_trait(sequence, DISTURBS) || has_op(sequence, OP_contend);
    if (is_disturbed) {
        verdict.op = OP_OWN;
        if (verdict.promise == PROMISE_stops_when_refused) verdict.site = 0;
    } else {
        if (verdict.at < sequence->length && sequence->calls[verdict.at].thread)
            verdict.setting |= 1u << 31;
        verdict.setting |= bits_in(verdict.value) << 16;
    }
    const bool wants_variants =
        verdict.promise == PROMISE_contents_left || verdict.promise == PROMISE_stops_when_refused ||
        (verdict.promise < PROMISE_FIRST_ANSWER && effort.seconds < VARIANT_SECONDS);
    unsigned alike = 0, at_site = 0;
    for (size_t i = 0; i < count; i++) {
        if (known[i].promise != verdict.promise || known[i].signal != verdict.signal ||
            known[i].site != verdict.site)
            continue;
        if (verdict.site && ++at_site >= MOST_AT_ONE_SITE) return false;
        if (known[i].op != verdict.op) continue;
        if (!wants_variants || known[i].setting == verdict.setting) return false;
        alike++;
    }
    const unsigned most = is_disturbed ? (verdict.site ? 1 : 3) : is_death(verdict.promise) ? 12 : 5;
    if (count == COUNT(known) || alike >= most) return false;
    known[count++] = verdict;
    return true;
}

static void insert(struct sequence *sequence, size_t at, const struct call *lines, size_t count) {
    struct call *place = &sequence->calls[at];
    memmove(place + count, place, (sequence->length - at) * sizeof *place);
    memcpy(place, lines, count * sizeof *place);
    sequence->length += count;
}

/* With more threads than it keeps stacks for, glibc allocates and frees a table for each. */
static void add_tables_of_threads(struct sequence *sequence, size_t at) {
    const struct call lines[] = {
        {OP_malloc, .slot = MAX_SLOTS - 1, .count = 1, .size = THREAD_TABLE_BYTES},
        {OP_free, .slot = MAX_SLOTS - 1, .count = 1},
    };
    insert(sequence, at, lines, COUNT(lines));
}

/* New threads may take turns among arenas that each have a quarantine, and one thread that stays
   fills only its own. So many threads fill them first. Large blocks soon do that by themselves. */
static bool fill_quarantines_first(struct sequence *sequence) {
    const struct call *taking = &sequence->calls[line_with(sequence, ALLOCATES)];
    const struct call *giving = &sequence->calls[line_with(sequence, RELEASES)];
    const bool are_many = has_op(sequence, OP_contend);
    const size_t rounds = FILLING_BYTES / FILLING_BLOCKS / (taking->size + 1);
    const struct call lines[] = {
        {OP_repeat, .count = FILLING_THREADS},
        {OP_repeat, .count = (uint32_t)(rounds < MOST_FILLING_ROUNDS ? rounds : MOST_FILLING_ROUNDS)},
        {OP_malloc, are_many || taking->thread, .count = FILLING_BLOCKS, .stride = 1, .size = taking->size},
        {OP_free, are_many || giving->thread, .count = FILLING_BLOCKS, .stride = 1},
        {OP_end, .count = 1},
        {OP_join, .thread = 1, .count = 1},
        {OP_end, .count = 1},
    };
    if (rounds) insert(sequence, line_with(sequence, OPENS), lines, COUNT(lines));
    return rounds;
}

/* A leak that every thread has must not hide another, so these are not shrunk to what they have in
   common. Each that is faster than all before it is reported. */
static void follow_up_lifetimes(const struct sequence *found, struct verdict verdict) {
    static struct sequence sequence;
    static size_t fastest[2];
    const bool is_mapped = verdict.promise == PROMISE_address_growth;
    size_t threads = 0;
    sequence = *found;
    for (struct call *call = sequence.calls; call < sequence.calls + sequence.length; call++) {
        if (call->op == OP_join || call->op == OP_detach) call->op = OP_start, threads++;
        if (call->op != OP_contend) continue;
        call->op = OP_repeat, threads = call->count = (uint32_t)call->size;
        add_tables_of_threads(&sequence, (size_t)(call + 1 - sequence.calls));
    }
    const size_t to_beat = fastest[is_mapped] + fastest[is_mapped] / 16;
    if (verdict.value / threads <= to_beat) return;
    /* If the same calls grow as fast in threads that stay, a quarantine is filling. */
    struct target target = {verdict, .tries = 1};
    if (shows(&sequence, &target) && target.verdict.value > verdict.value / 2) return;
    /* They are so much quicker that it may have been full before the screen looked. */
    set_windows(&sequence, WINDOW_THREADS / threads, verdict.value, is_mapped);
    if (!is_mapped && shows(&sequence, &target)) return;
    sequence = *found;
    if (!is_mapped && fill_quarantines_first(&sequence)) {
        if (!shows(&sequence, &target)) return;
        /* The program keeps those lines only where they take some of the growth away. */
        if (target.verdict.value < verdict.value - verdict.value / 4) verdict = target.verdict;
        else sequence = *found;
    }
    const size_t rate = verdict.value / threads;
    if (rate <= to_beat) return;
    set_windows(&sequence, WINDOW_THREADS / threads, verdict.value, is_mapped);
    if (!shows(&sequence, &target)) return;
    fastest[is_mapped] = rate;
    /* Its program runs many times, and a leak of whole pages shows in less. */
    if (rate / 1024 >= PAGE) set_windows(&sequence, WINDOW_THREADS / 8 / threads, verdict.value, is_mapped);
    report(&sequence, target.verdict, target.point);
}

void follow_up(const struct sequence *found, struct verdict verdict, struct point point) {
    static struct sequence sequence;
    static unsigned suspicions;
    const bool grows = is_growth(verdict.promise);
    if (grows && style.has_lifetimes) return follow_up_lifetimes(found, verdict);
    if (grows && suspicions >= MOST_SUSPICIONS) {
        effort.unsettled++;
        return;
    }
    const bool is_of_one_call = !grows && !is_death(verdict.promise) && !point.number;
    if (is_of_one_call && *times_general(verdict) >= MOST_GENERAL) return;
    if (grows ? !keeps_growing(found, verdict) : !is_new(found, verdict)) return;
    const double began = cpu_seconds();
    const struct tally tried = shared->tally;
    const unsigned patience = patience_ms;
    const bool has_time = verdict.promise < PROMISE_FIRST_ANSWER && effort.seconds < AMPLE_SECONDS;
    const double seconds = grows || has_time ? FINDING_SECONDS : HURRIED_SECONDS;
    struct target target = {verdict, point, .tries = 1, .deadline = began + seconds};
    sequence = *found;
    repeat_races(&sequence);
    if (grows) hasten(&sequence, verdict);
    if (verdict.promise == PROMISE_hang) patience_ms = SHORT_PATIENCE_MS;
    const bool is_quick = !sleeps_long(&sequence);
    const bool is_steady = is_quick && shows(&sequence, &target) && shows(&sequence, &target);
    if (!is_steady && !grows) target.tries = FLAKY_TRIES;
    if (is_steady || (is_quick && !grows && shows(&sequence, &target))) {
        if (!grows) slice(&sequence, &target);
        shrink(&sequence, still_shows, &target);
    }
    *times_general(verdict) += is_of_one_call && target.verdict.op != verdict.op;
    repeat_races(&sequence);
    lengthen_loops(&sequence);
    /* A busy thread may die during any line. */
    if (verdict.promise == PROMISE_crash && has_trait(&sequence, BUSY))
        target.verdict.op = OP_await;
    if (has_op(&sequence, OP_contend)) target.verdict.op = OP_contend;
    const bool is_real = !grows || (is_steady && prove_growth(&sequence, &target));
    if (is_real) report(&sequence, target.verdict, target.point);
    /* One that came to nothing is the last, since the next would be the same quarantine. */
    if (grows && is_steady) suspicions += is_real ? 1 : MOST_SUSPICIONS;
    patience_ms = patience;
    shared->tally = tried;
    effort.seconds += cpu_seconds() - began;
}
