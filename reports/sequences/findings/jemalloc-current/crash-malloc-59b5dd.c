/* A status other than 0 means that valid use ends the process, in malloc, if mmap fails once.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile b[1]; /* the blocks */
enum { MOST_POINTS = 1 << 14 };
struct sweep { /* shared by the processes. The one at point 0 is undisturbed, and lists the points */
    size_t point, count, calls;
    int has_refused, may_stop;
    uintptr_t points[MOST_POINTS];
};
volatile struct sweep *sweep;
static int is_replay;
static void try_each_point(size_t first, size_t last) { /* returns in a fresh process for each */
    cpu_set_t core;
    setbuf(stdout, NULL);
    CPU_ZERO(&core); CPU_SET(sched_getcpu(), &core); sched_setaffinity(0, sizeof core, &core);
    sweep = (struct sweep *)mmap(NULL, sizeof *sweep, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int status; sweep->point <= sweep->count && sweep->point <= last;) {
        sweep->has_refused = sweep->may_stop = 0;
        if (!fork()) { alarm(3); return; }
        wait(&status);
        int signal = WTERMSIG(status), fails = status && signal != SIGTRAP;
        fails &= signal != SIGALRM;
        int stops = sweep->may_stop && signal != SIGSEGV && signal != SIGBUS && signal != SIGALRM;
        fails &= !stops; /* an allocator may give up in the call that is refused */
        if (fails) { /* once more in this process, for a debugger */
            printf("heaptrial refuses call %zu\n", sweep->point);
            sweep->has_refused = 0, is_replay = 1, alarm(3);
            return;
        }
        sweep->point = sweep->point ? sweep->point + 1 : first;
    }
    exit(0);
}
static void broken(void) {
    if (sweep) sweep->may_stop = 0;
    fputs("valid use ends the process, in malloc, if mmap fails once\n", stderr), _exit(1);
}
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
enum { MMAP = 1, FIXED_MMAP = 2, MPROTECT = 4, MADVISE = 8, MREMAP = 16, MUNMAP = 32, BRK = 64 };
static volatile size_t refused_kinds, refused_in_a_row, is_starting_thread;
static int answer_system_calls(void *listener) { /* with the errors that Linux has for each */
    for (size_t seen = 0;;) {
        struct seccomp_notif call;
        memset(&call, 0, sizeof call);
        if (syscall(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
        struct seccomp_notif_resp answer = {call.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        const __u64 *arg = call.data.args, nr = call.data.nr, end = (uintptr_t)sbrk(0);
        int drops = arg[2] == MADV_DONTNEED || arg[2] == MADV_FREE || arg[2] == 102 /* a guard */;
        unsigned kind = nr == SYS_mmap ? (arg[3] & MAP_FIXED ? FIXED_MMAP : MMAP)
            : nr == SYS_mprotect ? MPROTECT : nr == SYS_mremap ? MREMAP : nr == SYS_munmap ? MUNMAP
            : nr == SYS_brk ? BRK * (arg[0] > end) : MADVISE * (drops || arg[2] - MADV_DONTFORK < 10);
        if (kind & refused_kinds && !is_starting_thread) {
            if (seen++, !sweep->point) sweep->count = seen;
            else if (seen - sweep->point < refused_in_a_row) {
                sweep->has_refused = sweep->may_stop = 1, answer.flags = 0, answer.val = end;
                answer.error = kind == BRK ? 0 : kind != MADVISE ? -ENOMEM : drops ? -EINVAL : -EAGAIN;
            }
        }
        syscall(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}
#define IF_CALL(name, jump) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, jump, 0)
static int refuse(size_t kinds, size_t in_a_row) { /* from the call that the sweep has come to */
    static char stack[1 << 16];
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_ABS, 0), IF_CALL(mmap, 6), IF_CALL(mprotect, 5),
        IF_CALL(madvise, 4), IF_CALL(mremap, 3), IF_CALL(munmap, 2), IF_CALL(brk, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF)};
    struct sock_fprog filter = {9, rules};
    refused_kinds = kinds, refused_in_a_row = in_a_row, sbrk(0), prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER |
        SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, &filter);
    return listener >= 0 && clone(answer_system_calls, stack + sizeof stack, /* pthreads would allocate */
        CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, (void *)listener) > 0;
}
static struct worker { pthread_t id; sem_t go, done; void (*job)(void); int runs, left; } w[8];
static void take_turns(void *worker) {
    struct worker *me = (struct worker *)worker;
    for (int left = me->left; me->left == left && !sem_wait(&me->go) && me->job;)
        me->job(), sem_post(&me->done);
}
static void *work(void *worker) { take_turns(worker); return NULL; }
static void on_thread(int t, void (*job)(void)) { /* starts it if need be; a NULL job ends it */
    if (!w[t].runs) w[t].left = sem_init(&w[t].go, 0, 0) + sem_init(&w[t].done, 0, 0);
    is_starting_thread = 1;
    if (!w[t].runs && job && pthread_create(&w[t].id, NULL, work, &w[t])) _exit(0);
    is_starting_thread = 0;
    if (!w[t].runs && !job) return;
    w[t].job = job, w[t].runs = job != NULL, sem_post(&w[t].go);
    if (job) sem_wait(&w[t].done); else pthread_join(w[t].id, NULL);
}
/* The calls that show it. */
static void line1(void) { sweep->may_stop = 0; b[0] = malloc(16); }
int main(void) {
    try_each_point(1, 33);
    if (!refuse(MMAP, 1)) exit(0);
    on_thread(1, line1);
    if (is_replay) broken(); /* it failed a moment ago */
    return 0;
}
