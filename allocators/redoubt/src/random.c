#include "random.h"

#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bytes.h"

/* For a sandbox without getrandom: the kernel's bytes from exec, made different at each call. */
static void seed_from_exec(struct random *random) {
    static _Atomic uint64_t calls;
    const char *bytes = (const char *)getauxval(AT_RANDOM);
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t unique = ++calls << 32 ^ (uint64_t)now.tv_nsec ^ (uint64_t)getpid() << 40;
    struct random source = {load_word(bytes) ^ unique, load_word(bytes + 8)};
    random->counter = random_word(&source);
    random->key = random_word(&source);
}

void random_seed(struct random *random) {
    int caller_errno = errno;
    if (syscall(SYS_getrandom, random, sizeof *random, GRND_NONBLOCK) != (long)sizeof *random) {
        seed_from_exec(random);
    }
    errno = caller_errno;
}

uint64_t random_secret(void) {
    struct random random;
    random_seed(&random);
    return random.key;
}
