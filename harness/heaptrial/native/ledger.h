/* The file that a followed run shares with the launcher: one account for each live process.
   The launcher opens and closes accounts, and the tally fills them in. */
#ifndef HEAPTRIAL_LEDGER_H
#define HEAPTRIAL_LEDGER_H

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEDGER_NAME "ledger"
#define MAX_ACCOUNTS 8192
#define NAME_BYTES 64

/* Whose code answers a process's requests: nobody's that was preloaded, the allocator's, another
   malloc's, or another allocator's operator new. */
#define SOURCES(X) X(unloaded) X(allocator) X(other_malloc) X(other_new)
#define AS_SOURCE(name) SOURCE_##name,
enum source { SOURCES(AS_SOURCE) SOURCE_COUNT };

struct account {
    int32_t pid; /* 0: free */
    uint32_t source;
    char other[NAME_BYTES]; /* the file of the other malloc or operator new */
    uint64_t calls, bytes;
    uint64_t first_kib; /* anonymous memory when the program began */
    uint64_t mappings;  /* how many there were when a request was first refused */
};

struct ledger {
    char library[PATH_MAX];
    uint32_t used; /* no later account was ever opened */
    struct account accounts[MAX_ACCOUNTS];
};

/* The rest runs inside malloc too, so it allocates nothing. */

static inline int open_proc(pid_t pid, const char *file) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static inline void read_proc(pid_t pid, const char *file, char *text, size_t size) {
    int fd = open_proc(pid, file);
    ssize_t length = read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    close(fd);
}

/* From a file of "Key: number" lines. Zero if the key or the process is not there. */
static inline uint64_t proc_number(pid_t pid, const char *file, const char *key) {
    char text[4096];
    read_proc(pid, file, text, sizeof text);
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static inline uint64_t anonymous_kib(pid_t pid) { return proc_number(pid, "status", "\nRssAnon:"); }

static inline uint64_t count_mappings(pid_t pid) {
    char text[4096];
    uint64_t lines = 0;
    int fd = open_proc(pid, "maps");
    for (ssize_t length; (length = read(fd, text, sizeof text)) > 0;) {
        for (ssize_t i = 0; i < length; i++) lines += text[i] == '\n';
    }
    close(fd);
    return lines;
}

static inline struct account *account_of(struct ledger *ledger, pid_t pid) {
    for (uint32_t i = 0; i < ledger->used && i < MAX_ACCOUNTS; i++) {
        if (ledger->accounts[i].pid == pid) return &ledger->accounts[i];
    }
    return NULL;
}

static inline void copy_file_name(char name[NAME_BYTES], const char *path) {
    const char *slash = strrchr(path, '/');
    snprintf(name, NAME_BYTES, "%.*s", NAME_BYTES - 1, slash ? slash + 1 : path);
}

#endif
