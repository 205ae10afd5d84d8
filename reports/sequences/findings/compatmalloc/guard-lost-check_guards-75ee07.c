/* A status other than 0 means that blocks are handed out without the guard pages that they otherwise have, if mprotect fails for a while.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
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
        if (status && !sweep->point) exit(0); /* there is nothing to lose */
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
    fputs("blocks are handed out without the guard pages that they otherwise have, if mprotect fails for a while\n", stderr), _exit(1);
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
static int is_mapped(uintptr_t at) { return !msync((void *)(at & -(uintptr_t)getpagesize()), 1, MS_ASYNC); }
static int is_readable(uintptr_t at) { /* the kernel reads it, and then rejects the call */
    return syscall(SYS_rt_sigprocmask, -1, at, NULL, 8) && errno != EFAULT;
}
static int check_guards(size_t size, int before) { /* near every block is a page that cannot be read */
    size_t page = getpagesize(), reach = size < 32768 ? 262144 : size / 4 + 2 * page;
    for (size_t left = size < 32768 ? (4 << 20) / size : 24; left; left--) {
        uintptr_t block = (uintptr_t)malloc(size), at = (before ? block : block + size - 1) & -page;
        size_t pages = (sweep->point ? 2 : 1) * reach / page;
        while (block && pages && is_readable(at += before ? -page : page)) pages--;
        if (!pages || (!sweep->point && !is_mapped(at))) return 0;
    }
    return 1;
}
static void lacks_defence(void) {
    broken();
}
/* The calls that show it. */
int main(void) {
    try_each_point(1, 33);
    if (!refuse(MPROTECT, SIZE_MAX / 2)) exit(0);
    if (!check_guards(65536, 0)) lacks_defence();
    if (is_replay) broken(); /* it failed a moment ago */
    return 0;
}
