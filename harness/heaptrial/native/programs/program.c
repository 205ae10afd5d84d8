/* A status other than 0 means that $complaint.
   $build && LD_PRELOAD=./LIBRARY.so ./a.out */
#ifdef __x86_64__ /* only there can the compiler see all of it */ //? false
#ifndef __cplusplus //? false
#define _GNU_SOURCE //? not is_cxx
#endif //? false
#include <errno.h> //? uses_errno or sweeps
#include <fcntl.h> //? "preempt" in ops
#include <malloc.h> //? uses_malloc_h
#include <pthread.h> //? has_workers or is_busy or uses("atfork", "contend")
#include <sched.h> //? sweeps
#include <semaphore.h> //? has_workers
#include <signal.h> //? sweeps
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h> //? sweeps or uses("cycle", "strerror") or ("fork" in ops and has_workers)
#include <sys/mman.h> //? sweeps
#include <sys/prctl.h> //? uses("cycle", "refuse")
#include <sys/syscall.h> //? sweeps or uses("detach", "contend")
#include <sys/wait.h> //? sweeps or "fork" in ops
#include <unistd.h>

#include "placeholders.h" //? false
#ifdef __cplusplus //? false
#include <new> //? is_cxx
extern "C" { //? is_cxx and has_optional
#define NOTHROW noexcept //? is_cxx and has_optional
#else //? false
#define NOTHROW //? not is_cxx and has_optional
#endif //? false
__attribute__((weak)) void free_sized(void *, size_t) NOTHROW; //? "free_sized" in ops
__attribute__((weak)) void free_aligned_sized(void *, size_t, size_t) NOTHROW; //? "free_aligned_sized" in ops
//% if "malloc_object_size" in ops
__attribute__((weak)) size_t malloc_object_size(const void *) NOTHROW;
__attribute__((weak)) size_t malloc_object_size_fast(const void *) NOTHROW;
//% endif
#ifdef __cplusplus //? false
} //? is_cxx and has_optional
#endif //? false
static void *volatile b[$slots]; /* the blocks */
static __thread size_t own; /* the first of this thread's */ //? "contend" in ops
static size_t asked[$slots], usable[$slots]; //? tracks
static __thread void *volatile p, *old; //? resizes or uses("cycle", "atfork", "preempt")
static __thread void *out; //? "posix_memalign" in ops
static __thread int code; //? "posix_memalign" in ops or is_cxx
#include "footprint.h" //? uses("cycle", "limit_address_space", "limit_data")
//% if sweeps
#include "sweep.h"
volatile struct sweep *sweep;
static int is_replay;
static void try_each_point(size_t first, size_t last) { /* returns in a fresh process for each */
    cpu_set_t core;
    setbuf(stdout, NULL);
    alarm(0); /* each point has its own */ //? goal == "hang"
    CPU_ZERO(&core); CPU_SET(sched_getcpu(), &core); sched_setaffinity(0, sizeof core, &core);
    sweep = (struct sweep *)mmap(NULL, sizeof *sweep, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sweep->count = last; //? limits
    for (int status; sweep->point <= sweep->count && sweep->point <= last;) {
        sweep->has_refused = sweep->may_stop = 0; //? "preempt" not in ops
        if (!fork()) { alarm(3); return; }
        wait(&status);
        int signal = WTERMSIG(status), fails = status && signal != SIGTRAP;
        fails &= signal != SIGALRM; //? goal != "hang"
//% if "preempt" not in ops
        int stops = sweep->may_stop && signal != SIGSEGV && signal != SIGBUS && signal != SIGALRM;
        fails &= stops; //? "stop" in goal
        fails &= !stops; /* an allocator may give up in the call that is refused */ //? "stop" not in goal
//% endif
        if (status && !sweep->point) exit(0); /* there is nothing to lose */ //? is_loss
        if (fails) { /* once more in this process, for a debugger */
            printf("heaptrial refuses call %zu\n", sweep->point); //? "refuse" in ops
            if (sweep->point) printf("heaptrial stops at %#zx\n", sweep->points[sweep->point - 1]); //? "preempt" in ops
            sweep->has_refused = 0, is_replay = 1, alarm(3);
            return;
        }
        sweep->point = sweep->point ? sweep->point + 1 : first;
    }
    exit(0);
}
//% endif
static void broken(void) {
    if (sweep) sweep->may_stop = 0; //? sweeps and "preempt" not in ops
    fputs("$complaint\n", stderr), _exit(1);
}
#include "refuse.h" //? "refuse" in ops
#include "real_limits.h" //? limits
#include "defences.h" //? uses(*PROBES)
//% if uses(*PROBES)
static void lacks_defence(void) {
    broken(); //? is_loss
    exit(0); /* that is not the fault in question */ //? not is_loss
}
//% endif
#include "stop_thread.h" //? "preempt" in ops
//% if "lift" in ops or "new_handler" in ops
static void lift(void) {
    refused_kinds = 0; //? "refuse" in ops
    lift_limit(); //? limits
    if (sweep) sweep->may_stop = 0; //? sweeps
}
//% endif
#ifdef __cplusplus //? false
//% if "new_handler" in ops
static void new_handler(void) {
    static int calls;
    if (++calls == 2) lift(); else if (calls == 3) std::set_new_handler(nullptr), throw std::bad_alloc();
}
//% endif
#endif //? false
//% if "touch" in ops or goal == "not_zeroed"
static size_t next(size_t at, size_t size) { /* the bytes of a block that are used */
    size_t far = at + at / 4 + 1; //? not spares_middle
    if (at < $dense || at + $dense >= size) return at + 1;
    return far + $dense < size ? far : size - $dense; //? not spares_middle
    return size - $dense; //? spares_middle
}
//% endif
//% if "touch" in ops
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
//% endif
//% if rereads or (goal == "contents_lost" and "touch" in ops)
static void must_hold(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size))
        if (((char *)p)[at] != (char)(1 + (k + at) % 127)) broken();
}
//% endif
//% if goal == "not_zeroed"
static void must_be_zero(void *p, size_t size) {
    for (size_t at = 0; p && at < size; at = next(at, size)) if (((char *)p)[at]) broken();
}
//% endif
//% if tracks
static void keep(size_t k, size_t size) { /* the program may use this much of b[k] */
    usable[k] = size;
//% if goal == "overlap"
    for (size_t j = 0; b[k] && j < $slots; j++) { /* an empty block has an address of its own too */
        size_t ahead = (uintptr_t)b[j] - (uintptr_t)b[k];
        if (j != k && b[j] && (!ahead || ahead < size || -ahead < usable[j])) broken();
    }
//% endif
    fill(b[k], size, k); //? "touch" in ops
}
//% endif
//% if takes
static void *take(size_t k) {
    void *block = b[k];
    must_hold(block, usable[k], k); //? rereads
    usable[k] = 0; //? tracks
    return b[k] = NULL, block;
}
//% endif
//% if resizes
static __thread size_t kept; //? "touch" in ops
//% if "touch" in ops
static void before_resize(size_t k, size_t size) { /* marks what the resize must keep */
    old = take(k), kept = !old ? 0 : size < asked[k] ? size : asked[k], fill(old, kept, k);
}
//% endif
static void after_resize(size_t k, size_t size) { /* if it failed, the old block is still ours */
    b[k] = p || !size ? p : old;
    if (!p && size) must_hold(old, kept, k); //? rereads
    must_hold(p, kept, k); //? goal == "contents_lost" and "touch" in ops
    keep(k, p || !size ? asked[k] = size : asked[k]); //? tracks
}
//% endif
//% if rereads
static void check_all(void) { for (size_t k = 0; k < $slots; k++) must_hold(b[k], usable[k], k); }
//% endif
//% if "cycle" in ops
static void must_stop_growing(void (*round)(void), size_t rounds, size_t bytes) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size_t size[6];
    for (size_t window = 0; window < 6; window++) {
        for (size_t i = 0; i < rounds; i++) round();
        for (int i = 0; i < 96; i++) free(p = malloc(4 << 20)); /* empties a quarantine */
        size[window] = footprint("/proc/self/status", "VmSize:"); //? goal == "address_growth"
        size[window] = footprint("/proc/self/smaps_rollup", "Rss:"); //? goal != "address_growth"
        if (window && size[window] < size[window - 1] + bytes) exit(0);
    }
    printf("heaptrial grows %.1f bytes a round\n", (size[5] - size[0]) / 5.0 / rounds), fflush(stdout);
    broken();
}
//% endif
//% if has_workers
static struct worker { pthread_t id; sem_t go, done; void (*job)(void); int runs, left; } w[8];
static void take_turns(void *worker) {
    struct worker *me = (struct worker *)worker;
    for (int left = me->left; me->left == left && !sem_wait(&me->go) && me->job;)
        me->job(), sem_post(&me->done);
}
static void *work(void *worker) { take_turns(worker); return NULL; }
static void on_thread(int t, void (*job)(void)) { /* starts it if need be; a NULL job ends it */
    if (!w[t].runs) w[t].left = sem_init(&w[t].go, 0, 0) + sem_init(&w[t].done, 0, 0);
    is_starting_thread = 1; //? "refuse" in ops
    if (!w[t].runs && job && pthread_create(&w[t].id, NULL, work, &w[t])) _exit(0);
    is_starting_thread = 0; //? "refuse" in ops
    if (!w[t].runs && !job) return;
    w[t].job = job, w[t].runs = job != NULL, sem_post(&w[t].go);
    if (job) sem_wait(&w[t].done); else pthread_join(w[t].id, NULL);
}
//% endif
//% if has_workers and "leave" in ops
static void leave(int t) { /* the thread returns, and goes on in a key's destructor */
    static pthread_key_t key, has_key;
    if (!has_key++) pthread_key_create(&key, take_turns);
    if (!w[t].left) pthread_setspecific(key, &w[t]), w[t].left = 1;
}
//% endif
static void nothing(void) {} //? has_workers and "start" in ops
//% if has_workers and "detach" in ops
static long thread_id;
static void note_id(void) { thread_id = syscall(SYS_gettid); }
static void detach(int t) { /* and waits until the thread is gone */
    if (!w[t].runs) return;
    on_thread(t, note_id), pthread_detach(w[t].id), w[t].job = NULL, w[t].runs = 0, sem_post(&w[t].go);
    while (!syscall(SYS_tgkill, getpid(), thread_id, 0)) usleep(20);
}
//% endif
//% if "preempt" in ops
static struct worker *rival;
static int rival_stat, has_rival_run;
static void open_own_stat(void) { rival_stat = open("/proc/thread-self/stat", O_RDONLY); }
static void run_rival(void) { has_rival_run = 1, sem_post(&rival->go), wait_while_running(rival_stat); }
static void visit(unsigned char *at) {
    static char is_seen[1 << 20];
    if (!is_seen[(at - library) % sizeof is_seen] && sweep->count < MOST_POINTS)
        is_seen[(at - library) % sizeof is_seen] = 1, sweep->points[sweep->count++] = at - library;
}
static void exit_next(int t) { w[t].left = 2; }
static void race(int t, void (*stopped)(void), int r, void (*meanwhile)(void)) {
    if (!find_code()) _exit(0);
    on_thread(r, open_own_stat), rival = &w[r], rival->job = meanwhile;
    if (t) on_thread(t, stopped); else stopped();
    if (w[t].left == 2) on_thread(t, NULL);
    clear_breakpoint(), is_stopped_thread = 0;
    if (!has_rival_run) sem_post(&rival->go);
    if (sem_wait(&rival->done), rival->left == 2) on_thread(r, NULL);
}
//% endif
//% if "contend" in ops
static void (*contended)(void);
static pthread_barrier_t all;
static long thread_ids[64];
static void *take_part(void *number) {
    own = (size_t)number * $own_slots, thread_ids[(size_t)number] = syscall(SYS_gettid);
    pthread_barrier_wait(&all), contended(), pthread_barrier_wait(&all);
    return NULL;
}
static void contend(void (*job)(void), size_t threads, int detaches) { /* all of them at once */
    pthread_t id[64];
    contended = job, pthread_barrier_init(&all, NULL, threads + 1);
    for (size_t t = 1; t <= threads; t++)
        if (pthread_create(&id[t], NULL, take_part, (void *)t) || (detaches && pthread_detach(id[t]))) _exit(0);
    pthread_barrier_wait(&all), pthread_barrier_wait(&all);
    for (size_t t = 1; t <= threads; t++)
        if (!detaches) pthread_join(id[t], NULL);
        else while (!syscall(SYS_tgkill, getpid(), thread_ids[t], 0)) usleep(20);
}
//% endif
//% if "fork" in ops
static void in_child(void (*job)(void)) {
    alarm(3); //? goal == "hang"
    int status = 0, child = fork();
    if (child > 0 && waitpid(child, &status, 0) == child && status) broken();
    if (child) return;
    alarm(3); //? goal == "hang"
    memset(w, 0, sizeof w); //? has_workers
    job();
    check_all(); //? rereads
    exit(0);
}
//% endif
//% if is_busy
static struct busy { void *(*renew)(void *, size_t), *held[4]; size_t spawns, turn; } busy[8];
static void *passed[8];
static volatile size_t made;
static void *take_turn(void *thread) { /* hands its oldest block on, and renews another thread's */
    struct busy *me = (struct busy *)thread;
    void **place = &me->held[me->turn % 4];
    if (*place && *(void **)*place != place) broken();
    void *theirs = __atomic_exchange_n(&passed[me->turn % 8], *place, __ATOMIC_SEQ_CST);
    if ((*place = me->renew(theirs, me->turn++))) *(void **)*place = place;
    return made = made + 1, (void *)0;
}
static void *stay_busy(void *me) {
    for (pthread_t id; !((struct busy *)me)->spawns || !pthread_create(&id, NULL, take_turn, me);)
        if (((struct busy *)me)->spawns) pthread_join(id, NULL); else take_turn(me);
    _exit(0);
}
static void start_busy(void *(*renew)(void *, size_t), int spawns) {
    static struct busy *last = busy;
    pthread_t id;
    last->renew = renew, last->spawns = spawns, pthread_create(&id, NULL, stay_busy, last++);
}
static void await_blocks(size_t count) {
    for (size_t seen = made, goal = seen + count; seen < goal; seen = made) {
        while (made == seen) usleep(200);
        alarm(3); //? goal == "hang"
    }
}
//% endif

/* The calls that show it. */ //? sweeps
$functions //? functions
int main(void) {
#ifdef __cplusplus //? false
    std::get_new_handler(); /* links the C++ library, which allocates before main */ //? needs_cxx_library
#endif //? false
    alarm(3); //? goal == "hang"
    $statements
    check_all(); //? rereads
    if (is_replay) broken(); /* it failed a moment ago */ //? sweeps
    return 0;
}
#endif //? false
