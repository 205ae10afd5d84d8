#include "world.h"

#include <dirent.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "files.h"

/* glibc sends this signal to every thread for setuid, and so lets no program block, wait for or
   handle it. That makes it the one signal sure to arrive. Ours are told apart by their code. */
#define STOP_SIGNAL 33
#define MOST_THREADS 32768
#define POLL_NANOSECONDS 1000000
#define MOST_POLLS 500

typedef void signal_handler(int, siginfo_t *, void *);

/* The kernel's layout, since glibc's sigaction refuses this signal. */
struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

PER_THREAD volatile bool was_woken_by_sweep;

static signal_handler *_Atomic glibc_handler;
static _Atomic uint32_t epoch; /* odd while threads must stay stopped */
static struct {
    pid_t id;
    _Atomic uint32_t stopped_in; /* an epoch */
} threads[MOST_THREADS];
static size_t thread_count;

static void wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
}

static void wait_while(_Atomic uint32_t *word, uint32_t value, const struct timespec *limit) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, limit);
}

static bool ended_a_system_call(const ucontext_t *context) {
#if defined __x86_64__
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
#elif defined __aarch64__
    return (long)context->uc_mcontext.regs[0] == -EINTR;
#else
    return context != NULL;
#endif
}

/* One that came while the thread was stopped would have ended the call too. */
static bool has_signal_to_handle(const ucontext_t *context) {
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&pending, number) == 1 && sigismember(&context->uc_sigmask, number) == 0 &&
            sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN) {
            return true;
        }
    }
    return false;
}

static void on_stop_signal(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_QUEUE) {
        PEEK(&glibc_handler)(number, info, context);
        return;
    }
    uintptr_t ticket = (uintptr_t)info->si_value.sival_ptr;
    uint32_t asked_in = (uint32_t)(ticket / MOST_THREADS);
    int thread_errno = errno;
    /* Otherwise it is from a sweep that gave up waiting. */
    if (asked_in == epoch) {
        threads[ticket % MOST_THREADS].stopped_in = asked_in;
        wake(&threads[ticket % MOST_THREADS].stopped_in);
        while (epoch == asked_in) wait_while(&epoch, asked_in, NULL);
    }
    if (ended_a_system_call(context)) was_woken_by_sweep = !has_signal_to_handle(context);
    errno = thread_errno;
}

/* glibc installs its handler by the time a second thread exists. Ours goes in front of it. */
static bool install_handler(void) {
    struct kernel_action action;
    if (syscall(SYS_rt_sigaction, STOP_SIGNAL, NULL, &action, sizeof action.mask) != 0) {
        return false;
    }
    if (action.handler == on_stop_signal) return true;
    if (!(action.flags & SA_SIGINFO)) return false;
    glibc_handler = action.handler;
    action.handler = on_stop_signal;
    action.mask = UINT64_MAX;
    return syscall(SYS_rt_sigaction, STOP_SIGNAL, &action, NULL, sizeof action.mask) == 0;
}

/* A main thread that has called pthread_exit stays listed, as a zombie. */
static bool has_ended(pid_t id) {
    char path[48], status[128];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    int file = file_open(path);
    if (file < 0) return errno == ENOENT || errno == ESRCH;
    long length = syscall(SYS_read, file, status, sizeof status - 1);
    bool is_gone = length < 0 && errno == ESRCH;
    file_close(file);
    if (length <= 0) return is_gone;
    status[length] = '\0';
    const char *name_end = strrchr(status, ')');
    return name_end && name_end[1] && (name_end[2] == 'Z' || name_end[2] == 'X');
}

static bool is_listed(pid_t id, size_t among) {
    for (size_t i = 0; i < among; i++) {
        if (threads[i].id == id) return true;
    }
    return false;
}

static bool ask_to_stop(pid_t id) {
    if (thread_count == MOST_THREADS || !install_handler()) return false;
    siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)((uintptr_t)epoch * MOST_THREADS + thread_count);
    threads[thread_count++].id = id;
    /* A thread that is gone by now is noticed while waiting for it. */
    return syscall(SYS_rt_tgsigqueueinfo, getpid(), id, STOP_SIGNAL, &info) == 0 || errno == ESRCH;
}

static bool ask_unlisted_threads(pid_t waiting) {
    static _Alignas(struct dirent64) char entries[4096];
    int folder = file_open("/proc/self/task");
    if (folder < 0) return false;
    pid_t self = (pid_t)syscall(SYS_gettid);
    size_t listed = thread_count;
    bool asked_all = true, saw_self = false;
    long length;
    while ((length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            pid_t id = atoi(((struct dirent64 *)(entries + at))->d_name);
            saw_self |= id == self;
            if (id <= 0 || id == self || id == waiting || is_listed(id, listed)) continue;
            asked_all &= ask_to_stop(id);
        }
    }
    file_close(folder);
    /* The /proc of another PID namespace lists other numbers than ours. */
    return asked_all && saw_self && length == 0;
}

static bool wait_for(size_t index) {
    const struct timespec poll = {0, POLL_NANOSECONDS};
    for (int polls = 0; polls < MOST_POLLS; polls++) {
        uint32_t seen = threads[index].stopped_in;
        if (seen == epoch || (polls > 0 && has_ended(threads[index].id))) return true;
        wait_while(&threads[index].stopped_in, seen, &poll);
    }
    return false;
}

/* A thread may start another before it stops, so the list is read until it shows nothing new. */
bool world_stop(pid_t waiting) {
    epoch++;
    thread_count = 0;
    for (size_t stopped = 0;;) {
        if (!ask_unlisted_threads(waiting)) return false;
        if (stopped == thread_count) return true;
        for (; stopped < thread_count; stopped++) {
            if (!wait_for(stopped)) return false;
        }
    }
}

void world_resume(void) {
    epoch++;
    if (thread_count > 0) wake(&epoch);
}
