/* Reads a running trial's use of the machine. */
#define _GNU_SOURCE
#include <dirent.h>
#include <ftw.h>
#include <sys/stat.h>

#include "launcher.h"

#define OPEN_FOLDERS 16

/* Calls `visit` with one file of each of the process's threads, and returns their number. */
static int64_t for_each_thread(pid_t pid, const char *file, void (*visit)(FILE *, void *), void *data) {
    char path[400];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads) return 0;
    int64_t count = 0;
    for (struct dirent *entry; (entry = readdir(threads));) {
        if (entry->d_name[0] == '.') continue;
        snprintf(path, sizeof path, "/proc/%d/task/%s/%s", pid, entry->d_name, file);
        FILE *stream = fopen(path, "re");
        if (!stream) continue;
        count++;
        visit(stream, data);
        fclose(stream);
    }
    closedir(threads);
    return count;
}

static int64_t second_number(const char *text) {
    long long number;
    return sscanf(text, "%*s %lld", &number) == 1 ? number : 0;
}

struct walk {
    struct use use;
    bool with_writes;
};

static void add_children(FILE *children, void *data) {
    struct walk *walk = data;
    for (pid_t pid; fscanf(children, "%d", &pid) == 1;) {
        char text[128];
        read_proc(pid, "statm", text, sizeof text);
        walk->use.rss_kib += second_number(text) * (getpagesize() / 1024);
        /* This includes the children that it has waited for. */
        if (walk->with_writes) walk->use.written_kib += proc_number(pid, "io", "\nwrite_bytes:") >> 10;
        int64_t threads = for_each_thread(pid, "children", add_children, walk);
        walk->use.threads += threads;
    }
}

/* Orphans included: the launcher adopts them, and runs nothing else. */
struct use use_of_descendants(bool with_writes) {
    struct walk walk = {.with_writes = with_writes};
    for_each_thread(getpid(), "children", add_children, &walk);
    return walk.use;
}

static int64_t folder_blocks;

static int add_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    bool is_ledger = place->level == 1 && strcmp(path + place->base, LEDGER_NAME) == 0;
    if (kind != FTW_NS && !is_ledger) folder_blocks += status->st_blocks;
    return 0;
}

int64_t folder_kib(const char *path) {
    folder_blocks = 0;
    nftw(path, add_file, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
    return folder_blocks / 2;
}

static void add_wait(FILE *schedstat, void *sum) {
    char text[128];
    if (fgets(text, sizeof text, schedstat)) *(int64_t *)sum += second_number(text);
}

int64_t waited_for_cpu_ns(pid_t pid) {
    int64_t sum = 0;
    for_each_thread(pid, "schedstat", add_wait, &sum);
    return sum;
}
