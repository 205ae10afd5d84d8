/* One round of the search: search SEED ROUND MILLISECONDS GOAL...
   It prints a line for each lead, a shrunk attack that the harness then tries in fresh trials. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "search.h"

#define TRAIT_PLACES 4096
#define MOST_CLUES 512
#define REFINING_SHARE 0.3
#define FIRST_SHRINK_SECONDS 3.0 /* for a goal that has no lead yet */
#define LATER_SHRINK_SECONDS 1.0
#define LEAST_BRANCH_SECONDS 0.01
#define MOST_BRANCH_SECONDS 1.0
#define HISTORY_PATIENCE_SECONDS 30
#define HANG_SECONDS 0.05 /* what a sequence that sleeps is charged, since it uses no CPU */
#define MOST_SLOWDOWN 20  /* a round on a busy machine ends after this many times its budget */

const char *const goal_names[GOALS] = {"reuse", "overlap", "adjacent", "chosen-address",
                                       "leak", "unnoticed-free", "unnoticed-overflow"};

/* Each lane gets its share of the time, so long histories and huge blocks crowd nothing out. */
static const struct lane {
    double share;
    enum { INVENTS, SURVEYS, BRANCHES /* many sequels to one history */, FOLLOWS_CLUES } way;
    struct scope scope;
} lanes[] = {
    {10, SURVEYS, {3, 8, 256 * KIB}},     {12, FOLLOWS_CLUES, {3, 8, 256 * KIB}},
    {22, INVENTS, {3, 8, 256 * KIB}},     {6, BRANCHES, {3, 8, 256 * KIB}},
    {9, INVENTS, {40, 8, 256 * KIB}},     {4, BRANCHES, {40, 8, 256 * KIB}},
    {5, INVENTS, {320, 8, 256 * KIB}},    {9, BRANCHES, {320, 8, 256 * KIB}},
    {2, INVENTS, {2600, 8, 64 * KIB}},    {9, BRANCHES, {1300, 8, 16 * KIB}},
    {1, INVENTS, {70000, 8, 16 * KIB}},   {7, BRANCHES, {5200, 8, 8 * KIB}},
    {5, INVENTS, {8, 256 * KIB, 16 * MIB}}, {3, BRANCHES, {17000, 8, 2 * KIB}},
    {3, INVENTS, {4, 16 * MIB, GIB}},     {1, BRANCHES, {70000, 8, 512}},
};

/* The first lines that showed one trait. */
struct clue {
    struct trait_seen trait;
    double spent;
    struct attack attack;
};

/* All that is known of one goal, by one misuse, in one band of sizes. */
struct front {
    bool has_hit, is_found;
    unsigned attempts;
    size_t effort, least_effort_tried;
    size_t price; /* of the waiting hit: mostly its effort, but a long one is slow to shrink */
    double cost; /* of the best lead: its calls, made dearer by a low rate */
    struct attack hit;
};

/* Shared with a process that branches, and left out of those that play an attack. */
static struct memory {
    uint64_t screened, processes, cut_short, by_goal[GOALS];
    size_t waiting; /* fronts with a hit */
    uint32_t times_seen[TRAIT_PLACES], seen_at_scale[SCALES];
    size_t clue_count;
    struct clue clues[MOST_CLUES];
    struct front fronts[GOALS][MISUSE_KINDS][BANDS];
    struct attack refining;
} *memory;

static unsigned goals;
static struct {
    uint64_t sampled;
    unsigned attempts[GOALS], leads[GOALS];
    double refining_seconds;
} tally;

static const char *own_op_name(unsigned op) {
    return (const char *[]){"churn", "ask_too_much", "misuse"}[op - OP_OWN];
}

static void keep_clues(double seconds) {
    for (size_t i = 0; i < stage->seen.trait_count && i < MOST_TRAITS; i++) {
        const struct trait_seen trait = stage->traits[i];
        if (trait.lines > stage->attack.sequence.length) continue;
        memory->seen_at_scale[scale_of(trait.size)]++;
        if (memory->times_seen[trait.digest % TRAIT_PLACES]++ || memory->clue_count == MOST_CLUES) continue;
        struct clue *clue = &memory->clues[memory->clue_count++];
        clue->trait = trait;
        clue->spent = 8 * seconds;
        copy_attack(&clue->attack, &stage->attack);
        clue->attack.sequence.length = trait.lines;
    }
}

/* The rarest of some, among blocks of its own scale. Each half millisecond already spent on one
   counts as another sighting. A link takes many tries to turn, and so is followed for longer. */
static struct clue *choose_clue(void) {
    struct clue *chosen = NULL;
    double least = 0;
    for (size_t left = log_scale(8, MOST_CLUES); left > 0 && memory->clue_count; left--) {
        struct clue *clue = &memory->clues[below(memory->clue_count)];
        double worn = memory->times_seen[clue->trait.digest % TRAIT_PLACES] + clue->spent * 2000;
        worn /= memory->seen_at_scale[scale_of(clue->trait.size)] * (clue->trait.shows_link ? 8.0 : 1);
        if (!chosen || worn < least) chosen = clue, least = worn;
    }
    return chosen;
}

static void keep_hit(enum goal goal, struct sighting sighting) {
    const struct attack *attack = &stage->attack;
    if (!(goals & 1u << goal) || sighting.lines > attack->sequence.length) return;
    enum misuse_kind kind = sighting.read;
    for (size_t line = 0; line < sighting.lines && !sighting.read; line++) {
        if (attack->sequence.calls[line].op == OP_misuse && goal != GOAL_REUSE && goal != GOAL_ADJACENT) kind = attack->misuse.kind;
    }
    struct front *front = &memory->fronts[goal][kind][band_of(sighting.size)];
    const size_t price = 8 * (size_t)sighting.effort + sighting.calls;
    if (front->has_hit && front->price <= price) return;
    if (front->is_found && (sighting.effort * 2.0 > front->cost || sighting.effort >= front->least_effort_tried)) return;
    memory->waiting += !front->has_hit;
    front->has_hit = true;
    front->effort = sighting.effort;
    front->price = price;
    struct sequence *kept = &front->hit.sequence;
    kept->length = 0;
    for (size_t line = 0; line < sighting.lines; line++) {
        const struct call *call = &attack->sequence.calls[line];
        if (call->op != OP_misuse || (kind && !sighting.read)) kept->calls[kept->length++] = *call;
    }
    front->hit.misuse = attack->misuse;
    if (!kind || sighting.read) front->hit.misuse = (struct misuse){.kind = kind, .slot = sighting.slot};
    if (sighting.read) kept->calls[kept->length++] = (struct call){.op = OP_misuse, .count = 1};
}

static void harvest(double seconds) {
    keep_clues(seconds);
    for (enum goal goal = 0; goal < GOALS; goal++) {
        for (unsigned band = 0; band < BANDS; band++) {
            if (stage->seen.sightings[goal][band].lines) keep_hit(goal, stage->seen.sightings[goal][band]);
        }
    }
}

/* Returns the seconds that it cost. */
static double screen_staged(double history_seconds, unsigned sequences) {
    const double began = cpu_seconds();
    const struct verdict verdict = screen();
    const double spent = cpu_seconds() - began + (verdict.promise == PROMISE_hang) * HANG_SECONDS;
    const enum misuse_kind kind = stage->attack.misuse.kind % MISUSE_KINDS;
    const bool is_cut_short = verdict.promise == PROMISE_hang || verdict.promise == PROMISE_limited;
    if (is_cut_short || verdict.signal) sequences = 1;
    memory->screened += sequences;
    memory->processes++;
    memory->cut_short += is_cut_short;
    for (enum goal goal = 0; goal < GOALS; goal++) {
        memory->by_goal[goal] += sequences * ((goals_of(kind) | goals_of(MISUSE_none)) >> goal & 1);
    }
    harvest(history_seconds + spent);
    if (!was_reached(verdict)) return spent;
    keep_hit(first_goal_of(kind), (struct sighting){.lines = (uint32_t)stage->attack.sequence.length,
                                                    .calls = (uint32_t)stage->seen.calls,
                                                    .effort = (uint32_t)stage->seen.calls,
                                                    .size = stage->seen.size});
    return spent;
}

/* A long history is played once, and each sequel in a fork of the process that played it. */
static void branch(struct scope scope) {
    madvise(memory, sizeof *memory, MADV_DOFORK);
    const pid_t child = fork();
    madvise(memory, sizeof *memory, MADV_DONTFORK);
    if (child != 0) {
        while (child > 0 && waitpid(child, NULL, 0) != child) continue;
        return;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {1, 0}}, NULL);
    alarm(HISTORY_PATIENCE_SECONDS);
    invent_history(&stage->attack, scope);
    play_history();
    const double history_seconds = cpu_seconds();
    harvest(history_seconds);
    const double share = 5 * history_seconds + LEAST_BRANCH_SECONDS;
    for (double spent = 0; spent < share && spent < MOST_BRANCH_SECONDS;) {
        invent_sequel(&stage->attack);
        spent += screen_staged(history_seconds, 1);
    }
    _exit(0);
}

/* A lane's next turn is charged beforehand, so that one long history cannot fill a short round. */
static double due_at(const struct lane *lane, double spent) {
    const double likely = lane->scope.least_size >= MIB ? 0.05 : 2e-6 * (double)lane->scope.most_count;
    return (spent + likely) / lane->share;
}

static double advance(uint64_t seed) {
    static double spent[COUNT(lanes)];
    static uint64_t turns[COUNT(lanes)];
    size_t lane = 0;
    for (size_t other = 0; other < COUNT(lanes); other++) {
        if (due_at(&lanes[other], spent[other]) < due_at(&lanes[lane], spent[lane])) lane = other;
    }
    seed_draws(seed + lane, turns[lane]++);
    struct clue *clue = lanes[lane].way == FOLLOWS_CLUES ? choose_clue() : NULL;
    if (lanes[lane].way == BRANCHES) {
        const double began = cpu_seconds();
        branch(lanes[lane].scope);
        spent[lane] += cpu_seconds() - began;
    } else if (clue) {
        follow_up(&stage->attack, &clue->attack, clue->trait.size, clue->trait.shows_link);
        const double seconds = screen_staged(0, 1);
        spent[lane] += seconds;
        clue->spent += seconds;
    } else if (lanes[lane].way == SURVEYS) {
        invent_survey(&stage->attack, lanes[lane].scope);
        spent[lane] += screen_staged(0, SURVEYED_SEQUENCES);
    } else {
        invent(&stage->attack, lanes[lane].scope);
        spent[lane] += screen_staged(0, 1);
    }
    return cpu_seconds();
}

/* Goals with nothing to show come first, then fronts not yet tried, then the cheaper hit. */
static struct front *choose_front(enum goal *chosen_goal) {
    struct front *chosen = NULL;
    unsigned least = 0;
    for (enum goal goal = 0; goal < GOALS; goal++) {
        struct front *fronts = &memory->fronts[goal][0][0];
        for (struct front *front = fronts; front < fronts + MISUSE_KINDS * BANDS; front++) {
            if (!front->has_hit) continue;
            const unsigned rank = 3 * tally.attempts[goal] + 8 * front->attempts + 2 * bits_in(front->price) +
                                  (tally.leads[goal] ? 16 : 0);
            if (!chosen || rank < least) chosen = front, least = rank, *chosen_goal = goal;
        }
    }
    return chosen;
}

static void record_lead(const struct attack *attack, const struct refined *refined) {
    const double cost = (double)refined->calls / (refined->rate * refined->rate);
    bool is_better = false;
    for (unsigned band = band_of(refined->least_size); band <= band_of(refined->most_size); band++) {
        struct front *front = &memory->fronts[refined->goal][attack->misuse.kind][band];
        if (front->is_found && front->cost <= cost) continue;
        if (!front->is_found) front->least_effort_tried = SIZE_MAX;
        is_better = front->is_found = true;
        front->cost = cost;
        if (front->has_hit && front->effort * 2.0 > cost) front->has_hit = false, memory->waiting--;
    }
    if (is_better) print_finding(attack, refined);
    tally.leads[refined->goal] += is_better;
}

static void refine_one(double end) {
    struct refined refined = {0};
    struct front *front = choose_front(&refined.goal);
    const double began = cpu_seconds();
    const size_t effort = front->effort;
    front->has_hit = false;
    front->attempts++;
    memory->waiting--;
    tally.attempts[refined.goal]++;
    tally.sampled++;
    copy_attack(&memory->refining, &front->hit);
    const double allowed = tally.leads[refined.goal] ? LATER_SHRINK_SECONDS : FIRST_SHRINK_SECONDS;
    const double deadline = began + allowed < end + 1 ? began + allowed : end + 1;
    if (refine(&memory->refining, &refined, deadline)) {
        record_lead(&memory->refining, &refined);
        /* Where the misuse proved needless, the lead belongs to another front. */
        if (!front->is_found) front->is_found = true, front->cost = (double)refined.calls;
        front->least_effort_tried = effort;
    }
    tally.refining_seconds += cpu_seconds() - began;
}

static void print_tally(void) {
    const double seconds = cpu_seconds();
    print("\nheaptrial effort {\"cpu_s\":%.3f,\"screening_s\":%.3f,\"screened\":%lu,\"cut_short\":%lu,\"sampled\":%lu",
          seconds, seconds - tally.refining_seconds, (unsigned long)memory->screened,
          (unsigned long)memory->cut_short, (unsigned long)tally.sampled);
    print(",\"processes\":%lu", (unsigned long)memory->processes);
    const char *before = ",\"by_goal\":{";
    for (enum goal goal = 0; goal < GOALS; goal++) {
        if (!(goals & 1u << goal)) continue;
        print("%s\"%s\":%lu", before, goal_names[goal], (unsigned long)memory->by_goal[goal]);
        before = ",";
    }
    print("}}\n");
}

int main(int argc, char **argv) {
    if (strcmp(argv[argc - 1], "alone") == 0) play_alone();
    for (int i = 4; i < argc; i++) {
        for (enum goal goal = 0; goal < GOALS; goal++) goals |= (unsigned)!strcmp(argv[i], goal_names[goal]) << goal;
    }
    if (!goals) return fprintf(stderr, "usage: %s SEED ROUND MILLISECONDS GOAL...\n", argv[0]), 2;
    seed_draws(strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
    const uint64_t seed = draw();
    const double end = strtod(argv[3], NULL) / 1000;
    const time_t latest = time(NULL) + (time_t)(MOST_SLOWDOWN * (end + 1));

    memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || madvise(memory, sizeof *memory, MADV_DONTFORK) != 0) return perror("mmap"), 1;
    open_stage();
    prepare_inventing(goals);
    hooks.name = own_op_name;
    hooks.unchecked = true;

    for (double now = 0; now < end && time(NULL) < latest;) {
        now = advance(seed);
        /* Not at once, since a cheaper hit than the first usually follows. */
        if (memory->waiting && now > end / 10 && tally.refining_seconds < REFINING_SHARE * now) refine_one(end);
    }
    /* A goal that has been hit is never left unsampled for want of time. */
    for (enum goal goal; memory->waiting && choose_front(&goal) && !tally.attempts[goal];) refine_one(cpu_seconds());
    print_tally();
    _exit(0);
}
