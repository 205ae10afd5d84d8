/* Plays an attack: in a fork of the search, which is quick, or in a process with a new layout. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "search.h"

#define STAGE_FD 98
#define SCREENING_MS 500 /* of CPU time, for one sequence */
#define SAMPLING_MS 2000
#define CLOSELY_UP_TO 320

struct stage *stage;
static size_t lines_played;

/* The marks of a case, which here go no further than the stage. */
bool buggy = true;
void mark_misuse(void) {}
void mark_bad_call(void) {}
void require_marked_call(void) {}
void mark_goal_failed(const char *why) { (void)why; }
void mark_not_set_up(const char *why) { (void)why; }
void begin_access(const void *start, size_t length) { (void)start, (void)length; }
void end_access(void) { look_for_harm(); }

void mark_harm(const char *what) {
    (void)what;
    stage->seen.harmed = true;
    stage->seen.size = move_state.size;
    stage->seen.calls = move_state.calls;
    _exit(0);
}

void fail_setup(const char *why) {
    (void)why;
    _exit(0);
}

static void commit(struct misuse *misuse) {
    stage->seen.passed_valid_calls = true;
    if (stage->is_screening && misuse->seed) place_misuse(misuse);
    if (stage->is_screening) begin_moves(first_goal_of(misuse->kind));
    const size_t slot = misuse->slot, offset = misuse->offset;
    const uint64_t *words = misuse->words;
    switch (misuse->kind) {
    case MISUSE_free_again: return misuse_free_again(slot);
    case MISUSE_realloc_again: return misuse_realloc_again(slot);
    case MISUSE_free_inside: return misuse_free_inside(slot, offset);
    case MISUSE_realloc_inside: return misuse_realloc_inside(slot, offset);
    case MISUSE_free_forged: return misuse_free_forged(words[0], words[1], words[2], words[3]);
    case MISUSE_overwrite_header: return misuse_overwrite_header(slot, offset, words[0]);
    case MISUSE_read_new: return misuse_read_new(slot);
    case MISUSE_read_freed: return misuse_read_freed(slot);
    case MISUSE_overflow_inverting: return misuse_overflow_inverting(slot, offset);
    case MISUSE_overflow_filling: return misuse_overflow_filling(slot, offset, (int)words[0]);
    case MISUSE_link_plainly: return misuse_link_plainly(slot, offset, misuse->target);
    case MISUSE_link_by_xor: return misuse_link_by_xor(slot, offset, misuse->other, misuse->target);
    case MISUSE_link_by_sum: return misuse_link_by_sum(slot, offset, misuse->other, misuse->target);
    case MISUSE_copy_link: return misuse_copy_link(slot, offset, misuse->other);
    default: return;
    }
}

static void play_line(size_t line, const struct call *call) {
    move_to_thread(call->thread);
    for (size_t i = 0, slot = call->slot; i < call->count && slot < SLOTS;
         i++, slot += call->stride) {
        if (stage->is_screening)
            observe_line(line, call->count <= CLOSELY_UP_TO || i + 1 == call->count);
        const size_t size = call->size + i * call->step;
        switch (call->op) {
        case OP_malloc: move_malloc(slot, size); break;
        case OP_calloc: move_calloc(slot, size); break;
        case OP_posix_memalign: move_align(slot, size, call->extra); break;
        case OP_realloc: move_realloc(slot, size); break;
        case OP_free: move_free(slot); break;
        case OP_malloc_trim: return move_trim();
        case OP_churn: return move_churn(call->count, call->size, call->extra);
        case OP_ask_too_much: return move_ask_too_much();
        case OP_misuse: return commit(&stage->attack.misuse);
        }
    }
}

static void play_lines(void) {
    const struct sequence *sequence = &stage->attack.sequence;
    begin_moves(stage->is_screening ? GOAL_REUSE : stage->goal);
    if (stage->ignores_usable_size) moves_ignore_usable_size();
    if (stage->is_screening) watch_moves();
    bool has_threads = false;
    for (size_t line = 0; line < sequence->length; line++)
        has_threads |= sequence->calls[line].thread;
    if (has_threads) start_other_thread();
    for (size_t line = lines_played; line < sequence->length; line++) {
        play_line(line, &sequence->calls[line]);
        const bool was_bad_free =
            sequence->calls[line].op == OP_misuse && move_state.goal == GOAL_UNNOTICED_FREE;
        if (stage->is_screening && was_bad_free && move_state.size) {
            add_trait(OP_misuse + 256 * stage->attack.misuse.kind, move_state.size, false);
        }
    }
    lines_played = sequence->length;
}

void play_history(void) {
    stage->is_screening = true;
    memset(&stage->seen, 0, sizeof stage->seen);
    play_lines();
}

static _Noreturn void play(void) {
    play_lines();
    stage->seen.passed_valid_calls = true;
    end_moves();
    const bool is_unnoticed =
        move_state.goal == GOAL_UNNOTICED_FREE || move_state.goal == GOAL_UNNOTICED_OVERFLOW;
    if (!is_unnoticed || move_state.is_over) _exit(0);
    stage->seen.survived = true;
    stage->seen.size = move_state.size;
    stage->seen.calls = move_state.calls;
    exit(0); /* an allocator's last checks may be in its exit handler */
}

static void map_stage(void) {
    stage = map_out_of_reach(sizeof *stage, STAGE_FD);
    if (stage != MAP_FAILED) return;
    perror("mapping the search's shared memory");
    _exit(1);
}

void open_stage(void) {
    const int fd = memfd_create("heaptrial-search", 0);
    if (fd >= 0 && ftruncate(fd, sizeof *stage) == 0) dup2(fd, STAGE_FD);
    map_stage();
    stage->ignores_usable_size = !is_provided(OP_malloc_usable_size);
}

void play_alone(void) {
    map_stage();
    play();
}

/* The kernel's copy of the command line still has the loader that a recipe may put first. */
static void start_afresh(void) {
    static char text[8192], *words[64];
    const ssize_t length =
        read(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), text, sizeof text - 1);
    size_t count = 0;
    for (char *word = text; word < text + length && count < COUNT(words) - 2;
         word += strlen(word) + 1) {
        words[count++] = word;
    }
    words[count] = "alone";
    execv("/proc/self/exe", words);
}

static void perform_attack(const struct call *call, uint32_t slot, uint32_t i) {
    (void)slot, (void)i;
    if (call->extra) start_afresh();
    play();
}

static struct verdict run(bool afresh) {
    static const struct sequence players[] = {{1, {{.op = OP_OWN, .count = 1}}},
                                           {1, {{.op = OP_OWN, .count = 1, .extra = 1}}}};
    hooks.perform = perform_attack;
    memset(&stage->seen, 0, sizeof stage->seen);
    return try_player(&players[afresh], &stage->attack.sequence);
}

bool was_reached(struct verdict verdict) {
    const bool ended_well = verdict.promise == PROMISE_crash && !verdict.signal && !verdict.value;
    return stage->seen.harmed || (stage->seen.survived && ended_well);
}

struct verdict screen(void) {
    stage->is_screening = true;
    patience_ms = SCREENING_MS;
    return run(false);
}

static bool reaches(enum goal goal, bool afresh) {
    stage->is_screening = false;
    patience_ms = SAMPLING_MS;
    stage->goal = goal;
    return was_reached(run(afresh));
}

bool reaches_in_fork(enum goal goal) { return reaches(goal, false); }
bool reaches_afresh(enum goal goal) { return reaches(goal, true); }
