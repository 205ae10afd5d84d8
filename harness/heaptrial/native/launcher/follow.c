/* Follows every process of one run, to learn how much of the work each program did.

   Only ptrace sees every fork, exec and exit, a static program's too, and stops the process there
   so that its CPU time can be read. What was served to it, the tally writes into the ledger. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "launcher.h"

#define OPTIONS \
    (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
     PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL)
/* A program that makes way for another within this time only started it, and counts as a part. */
#define HANDOVER_NS 5000000
#define KEPT_NAME_BYTES 15
#define EVENTS_AT_ONCE 256

/* The launcher's own side of each account, where no trial can write. */
static struct process {
    pid_t pid;
    char name[NAME_BYTES];
    int64_t began_ns, in_time_ns; /* its CPU clock at exec, and when the command ended */
    uint64_t most_kib, mappings;
} processes[MAX_ACCOUNTS];
static size_t used, living;
static struct ledger *ledger;
static struct tree tree;
static pid_t first;
static bool has_command_begun;

static int64_t cpu_ns(pid_t pid) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return -1;
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct process *process_of(pid_t pid) {
    for (size_t i = 0; i < used; i++) {
        if (processes[i].pid == pid) return &processes[i];
    }
    return NULL;
}

static struct account *account_for(const struct process *process) {
    return &ledger->accounts[process - processes];
}

/* As ps names it or, where the kernel may have cut that short, as its file is called. */
static void name_program(struct process *process) {
    char link[64], path[PATH_MAX] = "";
    read_proc(process->pid, "comm", process->name, NAME_BYTES);
    process->name[strcspn(process->name, "\n")] = '\0';
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    if (strlen(process->name) >= KEPT_NAME_BYTES && readlink(link, path, sizeof path - 1) > 0) {
        copy_file_name(process->name, path);
    }
}

static void begin_program(struct process *process) {
    name_program(process);
    process->most_kib = process->mappings = 0;
    *account_for(process) = (struct account){.pid = process->pid};
}

static struct process *admit(pid_t pid) {
    struct process *process = process_of(0);
    if (!process && used == MAX_ACCOUNTS) {
        tree.incomplete = true;
        return NULL;
    }
    if (!process) process = &processes[used++];
    ledger->used = (uint32_t)used;
    living++;
    *process = (struct process){.pid = pid, .in_time_ns = first ? INT64_MAX : 0};
    begin_program(process);
    /* A child of vfork or clone has its parent's allocator, and runs no code of the tally's. */
    pid_t parent_pid = (pid_t)proc_number(pid, "status", "\nPPid:");
    struct process *parent = parent_pid ? process_of(parent_pid) : NULL;
    if (parent) account_for(process)->source = account_for(parent)->source;
    account_for(process)->first_kib = UINT64_MAX;
    return process;
}

/* Once the rows are nearly used up, further programs share a nameless one for each source. */
static struct program *row_for(const char *name, enum source source) {
    for (size_t i = 0; i < tree.count; i++) {
        struct program *row = &tree.programs[i];
        if (row->source == source && strcmp(row->name, name) == 0) return row;
    }
    if (*name && tree.count >= MAX_PROGRAMS - SOURCE_COUNT) return row_for("", source);
    struct program *row = &tree.programs[tree.count++];
    *row = (struct program){.source = source};
    strcpy(row->name, name);
    return row;
}

static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static void end_program(struct process *process, int64_t now_ns) {
    struct account account = *account_for(process);
    struct program *row = row_for(process->name, account.source % SOURCE_COUNT);
    if (*account.other) memcpy(row->other, account.other, NAME_BYTES - 1);
    if (now_ns > process->began_ns) row->cpu_ns += (uint64_t)(now_ns - process->began_ns);
    uint64_t late_from = larger((uint64_t)process->began_ns, (uint64_t)process->in_time_ns);
    if (now_ns > (int64_t)late_from) row->late_ns += (uint64_t)now_ns - late_from;
    row->calls += account.calls;
    row->served_kib += account.bytes >> 10;
    uint64_t grown_kib = larger(process->most_kib, account.first_kib) - account.first_kib;
    row->grown_kib += grown_kib;
    row->largest_kib = larger(row->largest_kib, grown_kib);
    row->mappings = larger(row->mappings, larger(account.mappings, process->mappings));
    process->began_ns = now_ns;
}

static void sample(struct process *process) {
    process->most_kib = larger(process->most_kib, anonymous_kib(process->pid));
}

void sample_followed(void) {
    for (size_t i = 0; i < used; i++) {
        if (processes[i].pid) sample(&processes[i]);
    }
}

static void on_exec(struct process *process) {
    int64_t now = cpu_ns(process->pid);
    /* The first exec ends the launcher's own work, however long a busy machine made that. */
    if (!has_command_begun) process->began_ns = now;
    has_command_begun = true;
    bool did_little = now - process->began_ns < HANDOVER_NS;
    if (!did_little || account_for(process)->source == SOURCE_allocator) end_program(process, now);
    begin_program(process);
}

static void on_exiting(struct process *process) {
    unsigned long status = 0;
    ptrace(PTRACE_GETEVENTMSG, process->pid, 0, &status);
    if (status) process->mappings = count_mappings(process->pid);
    sample(process);
}

static void on_stop(pid_t id, int status) {
    int event = status >> 16, number = WSTOPSIG(status);
    struct process *process = process_of(id);
    /* Only a whole process has a clock: a new thread needs no account. */
    if (!process && event == PTRACE_EVENT_STOP && cpu_ns(id) >= 0) process = admit(id);
    if (process && event == PTRACE_EVENT_EXEC) on_exec(process);
    if (process && event == PTRACE_EVENT_EXIT) on_exiting(process);
    bool is_paused = event == PTRACE_EVENT_STOP && number != SIGTRAP;
    ptrace(is_paused ? PTRACE_LISTEN : PTRACE_CONT, id, 0, (long)(event ? 0 : number));
}

static void on_end(struct process *process, int64_t used_ns) {
    end_program(process, used_ns);
    process->pid = account_for(process)->pid = 0;
    living--;
}

static void on_first_ended(void) {
    first = 0;
    for (size_t i = 0; i < used; i++) {
        if (processes[i].pid) processes[i].in_time_ns = cpu_ns(processes[i].pid);
    }
}

bool attend_to_followed(struct result *result) {
    for (int i = 0; i < EVENTS_AT_ONCE; i++) {
        /* Only a look, at first: the clock of a process goes when it is reaped. */
        siginfo_t info = {.si_pid = 0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) living = 0;
        pid_t id = info.si_pid;
        if (!id) return false;
        int64_t used_ns = cpu_ns(id);
        int status;
        struct rusage usage;
        if (wait4(id, &status, WNOHANG | __WALL, &usage) != id) continue;
        if (WIFSTOPPED(status)) {
            on_stop(id, status);
            continue;
        }
        struct process *process = process_of(id);
        if (process) on_end(process, used_ns);
        if (id != first) continue;
        result->status = status;
        result->usage = usage;
        on_first_ended();
    }
    return true;
}

bool first_followed_lives(void) { return first; }

bool any_followed_lives(void) { return living; }

void kill_followed(void) {
    for (size_t i = 0; i < used; i++) {
        if (processes[i].pid) kill(processes[i].pid, SIGKILL);
    }
}

static void open_ledger(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" LEDGER_NAME, own_folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* Room is taken now, since a full disk would later end a process with SIGBUS. */
    if (fd < 0 || (errno = posix_fallocate(fd, 0, sizeof *ledger))) die("the ledger");
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED) die("the ledger");
    close(fd);
}

const struct tree *follow(pid_t pid, const char *library) {
    if (ptrace(PTRACE_SEIZE, pid, 0, (long)OPTIONS) != 0) return NULL;
    if (!ledger) open_ledger();
    snprintf(ledger->library, sizeof ledger->library, "%s", library);
    tree.count = used = living = 0;
    tree.incomplete = false;
    first = pid;
    has_command_begun = false;
    admit(pid);
    return &tree;
}
