/* glibc's malloc behind several quarantines of small blocks, which threads are given in turn.
   Each thread also leaks LEAKED_BYTES, if the environment has that. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define ARENAS 8
#define WAITING 900

void *__libc_malloc(size_t);
void __libc_free(void *);

static struct arena {
    void *_Atomic waiting[WAITING];
    atomic_size_t frees;
} arenas[ARENAS];
static atomic_size_t threads;
static __thread __attribute__((tls_model("initial-exec"))) struct arena *own;
static size_t leaked_bytes;

__attribute__((constructor)) static void start(void) {
    leaked_bytes = strtoul(getenv("LEAKED_BYTES") ?: "0", NULL, 10);
}

void *malloc(size_t size) { return __libc_malloc(size); }

void free(void *block) {
    if (!block || malloc_usable_size(block) > 1024) return __libc_free(block);
    if (!own) {
        own = &arenas[threads++ % ARENAS];
        if (leaked_bytes) memset(__libc_malloc(leaked_bytes), 1, leaked_bytes);
    }
    __libc_free(atomic_exchange(&own->waiting[own->frees++ % WAITING], block));
}
