/* What redoubt's test programs share. */
#define _GNU_SOURCE
#include <redoubt.h>

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

static inline uint64_t draw(uint64_t *state, uint64_t bound) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 24) % bound;
}

static inline bool is_filled(const unsigned char *bytes, size_t length, unsigned char byte) {
    return length == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, length - 1) == 0);
}

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline size_t resident_mib(void) {
    FILE *statm = fopen("/proc/self/statm", "r");
    size_t pages;
    EXPECT(fscanf(statm, "%*u %zu", &pages) == 1);
    fclose(statm);
    return pages * (size_t)getpagesize() >> 20;
}

static inline void expect_success(pid_t child) {
    int status;
    EXPECT(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

/* For a program whose first argument names one of its scenes. */
struct scene {
    const char *name;
    void (*play)(void);
};

#define SCENE(function) {#function, function}
#define MAIN(...) \
    int main(int argc, char **argv) { \
        const struct scene scenes[] = {__VA_ARGS__}; \
        size_t i = 0; \
        EXPECT(argc > 1); \
        while (strcmp(scenes[i].name, argv[1]) != 0) EXPECT(++i < COUNT(scenes)); \
        scenes[i].play(); \
    }
