/* Keeps the cheapest hit on each front, and decides which to sample and shrink next. */
#include "memory.h"

#define FIRST_SHRINK_SECONDS 3.0 /* for a goal that has no lead yet */
#define LATER_SHRINK_SECONDS 1.0

static unsigned attempts[GOALS], leads[GOALS];

void keep_hit(enum goal goal, struct sighting sighting) {
    const struct attack *attack = &stage->attack;
    if (!(wanted_goals & 1u << goal) || sighting.lines > attack->sequence.length) return;
    enum misuse_kind kind = sighting.read;
    for (size_t line = 0; line < sighting.lines && !sighting.read; line++) {
        if (attack->sequence.calls[line].op == OP_misuse && goal != GOAL_REUSE &&
            goal != GOAL_ADJACENT)
            kind = attack->misuse.kind;
    }
    struct front *front = &memory->fronts[goal][kind][band_of(sighting.size)];
    const size_t price = 8 * (size_t)sighting.effort + sighting.calls;
    if (front->has_hit && front->price <= price) return;
    if (front->is_found &&
        (sighting.effort * 2.0 > front->cost || sighting.effort >= front->least_effort_tried))
        return;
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
    if (!kind || sighting.read)
        front->hit.misuse = (struct misuse){.kind = kind, .slot = sighting.slot};
    if (sighting.read) kept->calls[kept->length++] = (struct call){.op = OP_misuse, .count = 1};
}

/* Goals with nothing to show come first, then fronts not yet tried, then the cheaper hit. */
static struct front *choose_front(unsigned goals, enum goal *chosen_goal) {
    struct front *chosen = NULL;
    unsigned least = 0;
    for (enum goal goal = 0; goal < GOALS; goal++) {
        struct front *fronts = &memory->fronts[goal][0][0];
        for (struct front *front = fronts; front < fronts + MISUSE_KINDS * BANDS; front++) {
            if (!front->has_hit || !(goals & 1u << goal)) continue;
            const unsigned rank = 3 * attempts[goal] + 8 * front->attempts +
                                  2 * bits_in(front->price) + (leads[goal] ? 16 : 0);
            if (!chosen || rank < least) chosen = front, least = rank, *chosen_goal = goal;
        }
    }
    return chosen;
}

static void record_lead(const struct attack *attack, const struct refined *refined) {
    const double cost = (double)refined->calls / (refined->rate * refined->rate);
    bool is_better = false;
    for (unsigned band = band_of(refined->least_size); band <= band_of(refined->most_size);
         band++) {
        struct front *front = &memory->fronts[refined->goal][attack->misuse.kind][band];
        if (front->is_found && front->cost <= cost) continue;
        if (!front->is_found) front->least_effort_tried = SIZE_MAX;
        is_better = front->is_found = true;
        front->cost = cost;
        if (front->has_hit && front->effort * 2.0 > cost) front->has_hit = false, memory->waiting--;
    }
    if (is_better) print_finding(attack, refined);
    leads[refined->goal] += is_better;
}

static void refine_among(unsigned goals, double end) {
    struct refined refined = {0};
    struct front *front = choose_front(goals, &refined.goal);
    if (!front) return;
    const double began = cpu_seconds();
    const size_t effort = front->effort;
    front->has_hit = false;
    front->attempts++;
    memory->waiting--;
    attempts[refined.goal]++;
    memory->sampled++;
    copy_attack(&memory->refining, &front->hit);
    const double allowed = leads[refined.goal] ? LATER_SHRINK_SECONDS : FIRST_SHRINK_SECONDS;
    const double deadline = began + allowed < end + 1 ? began + allowed : end + 1;
    if (refine(&memory->refining, &refined, deadline)) {
        record_lead(&memory->refining, &refined);
        /* Where the misuse proved needless, the lead belongs to another front. */
        if (!front->is_found) front->is_found = true, front->cost = (double)refined.calls;
        front->least_effort_tried = effort;
    }
    memory->refining_seconds += cpu_seconds() - began;
}

void refine_one(double end_of_round) { refine_among(wanted_goals, end_of_round); }

/* A goal that has been hit is never left unsampled for want of time. */
void refine_untried_goals(void) {
    for (enum goal goal = 0; goal < GOALS; goal++) {
        if (!attempts[goal]) refine_among(1u << goal, cpu_seconds());
    }
}
