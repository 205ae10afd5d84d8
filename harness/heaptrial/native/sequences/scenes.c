/* Short sequences for sweeps and for contention. All of their blocks are of much the same size, so
   that the calls meet in one part of the allocator. Sizes and calls come in turn, not by chance,
   and their numbers are coprime, so that a short batch has every pair of them. */
#include "../calls/operators.h"
#include "sequences.h"

#define FOR_GOOD (1u << 30)
#define FIXED_MMAP_CALLS 2
#define ANY_MMAP_CALLS 3
/* More than allocators keep before they purge, and longer than most of them wait. */
#define PURGED_BYTES (80 * MIB)
#define DECAY_MS 1100
#define TABLE_BLOCKS 200

static const size_t bands[][2] = {{8, 128},          {MIB, 3 * MIB},         {2 * KIB, 16 * KIB - 64},
                                  {128 * KIB, MIB},  {128, 2 * KIB},         {16 * KIB, 128 * KIB},
                                  {32 * MIB, 72 * MIB}};
#define BANDS COUNT(bands)

/* What the scene's blocks have in common. */
static struct call usual;
static struct group groups[24];
static size_t group_count;

static bool is_huge(void) { return usual.size >= 32 * MIB; }

static void begin_scene(struct sequence *sequence, uint64_t turn) {
    const size_t *band = bands[turn % BANDS];
    style = (struct style){.ops = UINT64_MAX, .threads = 1, .dense = 32, .size_band = turn % BANDS};
    style.is_scene = true;
    style.most_alignment = one_in(4) ? 4 * MIB : 64 * KIB;
    usual = (struct call){OP_malloc, .size = log_scale(band[0], band[1])};
    usual.extra = one_in(2) ? 2 * PAGE : draw_alignment(style.most_alignment);
    if (one_in(3)) usual.op = (uint16_t)draw_allocator();
    if (usual.op == OP_calloc && is_huge()) usual.op = OP_malloc;
    if (usual.op == OP_aligned_alloc) usual.size = (usual.size + usual.extra - 1) & -usual.extra;
    group_count = 0;
    begin_lines(sequence);
    sequence->calls[0].extra = true; /* page faults would take most of the time */
}

/* With blocks that have mappings of their own, for their size or for their alignment. */
static void begin_table_scene(struct sequence *sequence, uint64_t turn) {
    begin_scene(sequence, 0);
    usual = (struct call){OP_malloc, .size = 160 * KIB};
    if (turn % 2 && is_provided(OP_memalign))
        usual = (struct call){OP_memalign, .size = 16, .extra = 2 * PAGE};
    style.size_band = BANDS + 2 + turn % 2;
    sequence->calls[0].size = 0; /* only the allocator's own records are at stake */
}

/* Enough blocks to fill a slab or a cache, if they are small. */
static uint32_t many(size_t most) {
    const size_t each = usual.size + (traits_of(usual.op) & ALIGNED ? usual.extra : 0);
    const size_t count = is_huge() ? 2 : 4 + 256 * KIB / each;
    return (uint32_t)(count < most ? count : most);
}

static uint32_t few(void) { return is_huge() ? 1 : 1 + (uint32_t)below(3); }

static struct group *allocate_with(unsigned op, unsigned thread, uint32_t count) {
    struct call wanted = usual;
    wanted.op = (uint16_t)op, wanted.thread = (uint16_t)thread, wanted.count = count;
    groups[group_count] = add_group(wanted);
    return &groups[group_count++];
}

static struct group *allocate(unsigned thread, uint32_t count) {
    return allocate_with(usual.op, thread, count);
}

/* Takes the first blocks out of a group. */
static struct group *split(struct group *group, uint32_t count) {
    groups[group_count] = *group;
    groups[group_count].count = count;
    group->slot += count, group->count -= count;
    return &groups[group_count++];
}

static void release(const struct group *group, unsigned thread) {
    if (group->count) add_for(group, draw_release(group), true)->thread = (uint16_t)thread;
}

static void release_all(unsigned thread) {
    for (size_t i = 0; i < group_count; i++) release(&groups[i], thread);
    group_count = 0;
}

/* Or, for blocks that cannot be resized, frees them. */
static void resize(const struct group *group, unsigned thread, bool grows) {
    if (!group->is_resizable) return release(group, thread);
    struct call *call = add_for(group, OP_realloc, true);
    call->thread = (uint16_t)thread;
    call->count = group->count < 2 || usual.size > 64 * KIB ? 1 : 2;
    call->size = grows ? 2 * usual.size + below(usual.size) : usual.size / 3 + below(usual.size / 3);
}

static void keep_house(unsigned thread, const struct group *group) {
    static const uint16_t ops[] = {OP_malloc_trim, OP_malloc_trim, OP_mallinfo2, OP_malloc_usable_size,
                                   OP_malloc_object_size};
    const unsigned op = ONE_OF(ops);
    const bool suits = !(traits_of(op) & MEASURES && traits_of(group->origin) & CXX);
    if (!is_provided(op) || !suits) return release(group, thread);
    struct call *call = add_for(group, op, true);
    call->thread = (uint16_t)thread, call->count = 1;
}

/* Lines after which the allocator is about to purge. By turns, it has too much or has waited too
   long. Returns blocks whose release may set it off. */
static struct group *prepare_purge(uint64_t turn) {
    static const size_t sizes[] = {16000, 250000, 8000, 60000, 900000};
    const bool by_time = turn % 2;
    usual = (struct call){OP_malloc, .size = sizes[turn / 2 % COUNT(sizes)]};
    if (by_time && usual.size > 60000) usual.size = 4000;
    style.size_band = BANDS + by_time;
    struct group *all = allocate(0, (uint32_t)((by_time ? 4 * MIB : PURGED_BYTES) / usual.size));
    release(split(all, all->count - 24), 0);
    groups[--group_count].count = 0;
    if (by_time) add_line(OP_pause, 0, 1)->size = DECAY_MS;
    return all;
}

/* An allocator that purges on a timer reads the clock only in some of its calls. */
static void add_trickle(void) {
    groups[group_count++] = add_group((struct call){OP_malloc, .count = 300, .size = 16});
}

/* ---- Races. ---- */

enum { STOPPED = 1, RIVAL, FORMER };

/* To take two blocks and give the first back is what defeats a list without a lock. */
static void add_rivals_lines(struct group *theirs) {
    if (one_in(12)) { /* first, since any other call would wait for the lock that the child inherits */
        style.size_band += 2 * BANDS;
        add_line(OP_fork, 0, 1);
        release(allocate(0, few()), 0);
        add_line(OP_end, 0, 1);
    }
    const bool frees_first = theirs && one_in(3);
    if (frees_first) one_in(4) && !is_huge() ? resize(theirs, 0, true) : release(theirs, 0);
    if (!frees_first || !one_in(3)) {
        struct group *taken = allocate(0, one_in(4) ? many(80) : 1 + few());
        if (!one_in(3)) release(split(taken, 1), 0);
    }
    if (theirs && !frees_first && one_in(2)) release(theirs, 0);
    if (theirs && one_in(8)) keep_house(0, theirs);
}

/* Damage to the allocator's lists shows only when they are used again. */
static void add_aftermath(unsigned thread) {
    const uint32_t count = one_in(4) ? many(80) : 1 + few();
    allocate(thread, count);
    allocate(RIVAL, few());
    release_all(one_in(2) ? thread : RIVAL);
    if (is_huge()) return;
    allocate(thread, count + few());
    release_all(thread);
}

void add_race(struct sequence *sequence, uint64_t turn) {
    /* The stopped thread makes the process's first call of its size, grows a block, frees, exits,
       allocates, shrinks, or keeps house. Capitals are of many blocks. */
    static const char actions[] = "1gfxafsAFh";
    const char action = actions[turn % (sizeof actions - 1)];
    const unsigned thread = action == 'x' || one_in(2) ? STOPPED : 0;
    begin_scene(sequence, turn);
    struct group *ours = NULL, *theirs = NULL;
    if (action != '1' && (action != 'A' || !one_in(3))) {
        const unsigned owners[] = {thread, thread, thread, RIVAL, RIVAL, FORMER, 0};
        const unsigned owner = action == 'x' ? thread : ONE_OF(owners);
        const uint32_t count = action == 'F' || one_in(6) ? many(80) : one_in(2) ? 1 : few();
        if (one_in(3)) release(allocate(owner, one_in(2) ? few() : many(80)), owner);
        theirs = allocate(owner, count + (one_in(4) ? many(80) : few()));
        ours = split(theirs, count);
        if (theirs->count > 1 && one_in(3)) release(split(theirs, 1), one_in(2) ? owner : RIVAL);
        if (owner == FORMER) add_line(OP_join, FORMER, 1);
        if (action == 'x' && one_in(2)) release(ours, thread);
    }
    add_line(OP_preempt, RIVAL, 1)->extra = one_in(8);
    add_rivals_lines(theirs);
    add_line(OP_end, 0, 1);
    switch (action) {
    case '1':
    case 'a': allocate(thread, 1); break;
    case 'A': allocate(thread, many(80)); break;
    case 'g':
    case 's': is_huge() ? release(ours, thread) : resize(ours, thread, action == 'g'); break;
    case 'x': add_line(OP_join, thread, 1); break;
    case 'h': keep_house(thread, ours); break;
    default: release(ours, thread);
    }
    add_aftermath(action == 'x' && one_in(2) ? 0 : thread);
}

void add_purge_race(struct sequence *sequence, uint64_t turn) {
    begin_scene(sequence, turn);
    const struct group *last = prepare_purge(turn);
    add_line(OP_preempt, RIVAL, 1);
    allocate(0, 24);
    add_line(OP_end, 0, 1);
    turn % 4 == 1 ? add_trickle() : release(last, 0);
    allocate(0, 24);
    release_all(0);
}

/* The rival takes so many blocks that a table of them grows, under the stopped thread's feet. */
void add_table_race(struct sequence *sequence, uint64_t turn) {
    begin_table_scene(sequence, turn);
    const struct group *ours = allocate(0, 1);
    add_line(OP_preempt, RIVAL, 1);
    allocate(0, TABLE_BLOCKS);
    add_line(OP_end, 0, 1);
    if (turn % 6 < 2) ours = allocate(0, 1);
    else turn % 6 < 4 ? release(ours, 0) : resize(ours, 0, true);
    release(ours, 0);
}

/* Many live blocks make tables grow and caches spill while other threads use them. */
void add_contention(struct sequence *sequence, uint64_t turn) {
    begin_scene(sequence, turn % (BANDS - 1));
    for (unsigned passed = 0, op = 0; passed <= turn; op = (op + 1) % OP_OWN) {
        if (traits_of(op) & ALLOCATES && !(traits_of(op) & ARRAY) && is_provided(op))
            usual.op = (uint16_t)op, passed++;
    }
    if (usual.extra > 64 * KIB) usual.extra = 2 * PAGE;
    if (usual.op == OP_aligned_alloc) usual.size = (usual.size + usual.extra - 1) & -usual.extra;
    const size_t count = (usual.op == OP_calloc ? 4 : 24) * MIB / (usual.size + usual.extra);
    add_line(OP_contend, 0, 2)->size = 4;
    struct group *all = allocate(0, count < 1000 ? (uint32_t)count + 1 : 1000);
    keep_house(0, all);
    if (all->is_resizable && usual.size < 64 * KIB) {
        add_for(all, draw_op(RESIZES, RESIZES), true)->size = 2 * usual.size;
        sequence->calls[sequence->length - 1].extra = 1;
    }
    release_all(0);
    add_line(OP_end, 0, 1);
}

/* Threads that come and go. Many at once overflow an allocator's cache of threads' records, and
   glibc's of stacks, so that a detached thread frees memory after its own destructors have run. */
void add_lifetimes(struct sequence *sequence, uint64_t turn) {
    /* A thread frees its blocks, is detached, only receives, leaves its blocks behind, frees them
       late, allocates late too, or has glibc free one at its very end. Capitals are many threads at
       once. */
    static const char manners[] = "fFlreoDdk";
    const char manner = manners[turn % (sizeof manners - 1)];
    const bool are_many = manner == 'F' || manner == 'D';
    begin_scene(sequence, are_many || turn % 4 == 0 ? 0 : turn / 4 % (BANDS - 1));
    style.has_lifetimes = true;
    usual.op = OP_malloc;
    add_line(OP_screen, 0, are_many ? 4 : 128);
    if (are_many) {
        struct call *many_at_once = add_line(OP_contend, 0, 1);
        many_at_once->size = MOST_CONTENDERS, many_at_once->extra = manner == 'D';
    }
    const unsigned thread = !are_many;
    const struct group *blocks = allocate(manner == 'r' ? 0 : thread, 1);
    if (manner == 'l' || manner == 'k') add_line(OP_leave, thread, 1);
    if (manner == 'k') blocks = (release(blocks, thread), allocate(thread, 1));
    if (manner != 'o') release(blocks, thread);
    if (manner == 'e') add_line(OP_strerror, thread, 1);
    add_line(are_many ? OP_end : manner == 'd' ? OP_detach : OP_join, thread, 1);
    if (manner == 'o') release_all(0);
    add_line(OP_end, 0, 1);
}

/* ---- Refusals. ---- */

/* Its size is what the sweep leaves to spare when it puts a real limit in this line's place. */
static struct call *add_refuse(void) {
    struct call *line = add_line(OP_refuse, 0, FOR_GOOD);
    line->extra = ALL_SYSTEM_CALLS;
    line->size = (usual.size < 64 * KIB ? log_scale(PAGE, 256 * KIB) : usual.size) & -PAGE;
    return line;
}

/* What was refused has to be served now, and nothing that it left behind may do harm. */
static void add_recovery(unsigned thread, uint32_t count) {
    add_line(OP_lift, 0, 1);
    allocate(thread, count);
    if (!is_huge()) allocate_with(OP_calloc, thread, few());
    release_all(thread);
    allocate(0, few());
    release_all(0);
}

void add_refusal(struct sequence *sequence, uint64_t turn) {
    /* What is refused: an allocation, a thread's first, a growth, a free, many allocations, a
       shrinking, a thread's exit, or a `new` with a handler. */
    static const char actions[] = "atgfAsxn";
    const char action = actions[turn % (sizeof actions - 1)];
    const unsigned thread = action == 't' || action == 'x' || one_in(6);
    begin_scene(sequence, turn);
    if (action == 'n' && is_provided(OP_new)) usual.op = (uint16_t)draw_op(ALLOCATES | CXX, ALLOCATES | CXX);
    if (action == 'g' || action == 's') usual.op = OP_malloc;
    const bool is_many = action == 'A' || (action == 'f' && one_in(2));
    const uint32_t count = is_many ? 4 * many(200) : few();
    struct group *kept = NULL;
    if (action == 'g' || action == 's' || action == 'f' || action == 'x')
        kept = allocate(thread, is_huge() ? 1 : count);
    else if (one_in(3)) release(allocate(0, few()), 0);
    if (thread) add_line(OP_start, thread, 1);
    if (action == 'n' && is_provided(OP_new_handler)) add_line(OP_new_handler, 0, 1);
    add_refuse();
    if (!kept) kept = allocate(thread, is_huge() ? 1 : count);
    if (action == 'g' || action == 's') resize(kept, thread, action == 'g');
    if (action == 'x') add_line(OP_join, thread, 1);
    if (action == 'f' || one_in(2)) release(kept, action == 'x' ? 0 : thread);
    if (is_provided(OP_malloc_trim) && one_in(3)) add_line(OP_malloc_trim, 0, 1);
    if (!is_huge() && one_in(2)) allocate_with(OP_calloc, 0, few());
    add_recovery(thread, is_many && count < 200 ? count : few());
}

/* With room for a while, but none for a large reservation. Then a thread makes its first call. */
void add_exhaustion(struct sequence *sequence, uint64_t turn) {
    static const struct call fillers[] = {
        {.size = MIB, .count = 48}, {.size = 60 * KIB, .count = 64}, {.size = 3000, .count = 200}};
    begin_scene(sequence, turn % (BANDS - 1));
    const struct call own = usual;
    add_refuse()->size = 14 * MIB;
    add_line(OP_start, 1, 1);
    for (size_t i = 0; i < COUNT(fillers); i++) {
        usual = fillers[i];
        allocate(0, usual.count);
    }
    usual = own;
    release(allocate(1, few()), 1);
    if (turn % 2) add_line(OP_join, 1, 1);
    release_all(0);
    add_recovery(0, few());
}

/* An allocator that has reserved a gigabyte meets no refusal until all of that is handed out. */
void add_spent_reserve(struct sequence *sequence, uint64_t turn) {
    static const struct call fillers[] = {
        {.size = 30 * MIB, .count = 36}, {.size = 900 * KIB, .count = 100}, {.size = 8000, .count = 2000}};
    begin_scene(sequence, turn % (BANDS - 1));
    sequence->calls[0].size = 0; /* writing to the blocks would take most of the time */
    const struct call own = usual;
    usual = (struct call){OP_malloc, .size = 16};
    allocate(0, 1);
    add_line(OP_start, 1, 1);
    add_refuse()->extra = ANY_MMAP_CALLS;
    for (size_t i = 0; i < COUNT(fillers); i++) {
        usual = fillers[i];
        allocate(0, usual.count);
    }
    usual = own;
    release(allocate(1, few()), 1);
    release(allocate(0, few()), 0);
    add_line(OP_lift, 0, 1);
    allocate(1, 1);
}

void add_refused_table(struct sequence *sequence, uint64_t turn) {
    begin_table_scene(sequence, turn);
    add_refuse();
    allocate(0, TABLE_BLOCKS);
    add_recovery(0, few());
}

void add_refused_purge(struct sequence *sequence, uint64_t turn) {
    begin_scene(sequence, turn);
    const struct group *last = prepare_purge(turn);
    add_refuse();
    release(last, 0);
    add_trickle();
    allocate_with(OP_calloc, 0, 24);
    add_recovery(0, 48);
}

void add_defence(struct sequence *sequence, uint64_t turn) {
    static const struct call checks[] = {
        {OP_check_guards, .count = 1},  {OP_check_quarantine, .count = 1},
        {OP_check_wiping, .count = 1},  {OP_check_guards, .count = 1, .extra = true},
        {OP_check_purging, .count = 1}};
    static const size_t sizes[] = {64 * KIB, 256 * KIB, 4000, 1536 * KIB, 40 * KIB, 12000, 600 * KIB};
    struct call check = checks[turn % COUNT(checks)];
    const uint64_t round = turn / COUNT(checks);
    check.size = sizes[round % COUNT(sizes)];
    if (round >= COUNT(sizes)) check.size += below(check.size / 4) & -(size_t)16;
    begin_scene(sequence, 0);
    style.size_band = turn % (COUNT(checks) * COUNT(sizes));
    /* Without madvise and munmap there is no other way to give memory back. */
    add_refuse()->extra = check.op == OP_check_purging ? FIXED_MMAP_CALLS : ALL_SYSTEM_CALLS;
    *add_line(check.op, 0, 1) = check;
}

/* Each form of `new` has a loop of its own around the handler. */
void add_hopeless_new(struct sequence *sequence, uint64_t turn) {
    begin_scene(sequence, 0);
    usual.op = (uint16_t)(OP_new + turn % 8);
    usual.size = UNLIKELY_BYTES;
    if (!is_provided(usual.op)) return;
    add_line(OP_new_handler, 0, 1);
    allocate(0, 1);
}
