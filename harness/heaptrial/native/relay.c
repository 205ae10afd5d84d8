/* Carries a recipe's own loader to the programs that a workload starts.

   They would get the system's loader with the recipe's libc, and the two do not work together. So
   they inherit only this library, the last in LD_PRELOAD, which starts each again through the loader.
   HEAPTRIAL_LOADER holds the rest of LD_PRELOAD and then the prefix's words, one on each line.

   It runs first of all constructors, and must suit an old libc: it calls little. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define LOADER "HEAPTRIAL_LOADER="

static char **variable(char **environment, const char *start) {
    while (*environment && strncmp(*environment, start, strlen(start)) != 0) environment++;
    return *environment ? environment : NULL;
}

static bool leads_to(const char *path, const char *target) {
    char resolved[PATH_MAX];
    return path && strchr(path, '/') && realpath(path, resolved) && strcmp(resolved, target) == 0;
}

static void start_again(int argc, char **argv, char **environment, char **preload, char *lines) {
    char program[PATH_MAX], *called = (char *)getauxval(AT_EXECFN);
    char *words[strlen(lines) + (size_t)argc + 2];
    if (!realpath("/proc/self/exe", program)) return;
    char *libraries = strsep(&lines, "\n");
    size_t count = 0;
    while (lines) words[count++] = strsep(&lines, "\n");
    /* Some programs act on the name that they were called by, which may be a link's. */
    words[count++] = leads_to(argv[0], program) ? argv[0] : leads_to(called, program) ? called : program;
    memcpy(&words[count], &argv[1], (size_t)argc * sizeof *argv);

    char *inherited = *preload, whole[strlen(libraries) + strlen(inherited) + 2];
    strcpy(stpcpy(stpcpy(stpcpy(whole, PRELOAD), libraries), ":"), inherited + strlen(PRELOAD));
    *preload = whole;
    execve(words[0], words, environment);
    _exit(127);
}

__attribute__((constructor)) static void relay(int argc, char **argv, char **environment) {
    char **preload = variable(environment, PRELOAD), **loader = variable(environment, LOADER);
    if (!preload || !loader || argc < 1) return;
    char lines[strlen(*loader) + 1];
    strcpy(lines, *loader + strlen(LOADER));
    /* The kernel gives an interpreter's address only if the loader was not itself the program. */
    if (getauxval(AT_BASE)) {
        start_again(argc, argv, environment, preload, lines);
        return;
    }
    char *value = *preload + strlen(PRELOAD);
    size_t length = strcspn(lines, "\n");
    if (strncmp(value, lines, length) == 0 && value[length] == ':') {
        memmove(value, value + length + 1, strlen(value + length));
    }
}
