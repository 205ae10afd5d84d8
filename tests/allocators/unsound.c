/* glibc's allocator, made to break each promise that a sequence can check, and to give each
   allowed answer. With LEAK, it only leaks: memory, or with LEAK=2 address space. With LEAK=0 it
   is sound, and only seems to leak until its quarantine of small blocks is full. With
   CHILD_HANGS, a forked child never gets past its handlers. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define BETWEEN(low, size, high) ((size) >= (low) && (size) <= (high))

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

#if defined(CHILD_HANGS)
static void hang(void) { pause(); }
__attribute__((constructor)) static void start(void) { pthread_atfork(NULL, NULL, hang); }
void *malloc(size_t size) { return __libc_malloc(size); }
#elif defined(LEAK)
#define WAITING 131072

void *malloc(size_t size) { return __libc_malloc(size); }

static void *through_quarantine(void *block) {
    static void *waiting[WAITING];
    static size_t frees;
    if (!block || ((size_t *)block)[-1] > 128) return block;
    size_t place = __atomic_fetch_add(&frees, 1, __ATOMIC_RELAXED) % WAITING;
    return __atomic_exchange_n(&waiting[place], block, __ATOMIC_ACQ_REL);
}

void free(void *block) {
    if (LEAK == 0) __libc_free(through_quarantine(block));
    if (block && LEAK == 2) mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (LEAK == 2) __libc_free(block);
}
#else
static _Alignas(4096) char odd_blocks[3][4096];
static __thread char *latest __attribute__((tls_model("initial-exec")));
static size_t (*glibc_usable_size)(void *);

__attribute__((constructor)) static void start(void) {
    glibc_usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    mprotect(odd_blocks[1], sizeof *odd_blocks, PROT_NONE);
}

static bool is_odd(void *block) {
    return (uintptr_t)block - (uintptr_t)odd_blocks < sizeof odd_blocks;
}

static void *with_errno(void *block, int error) {
    errno = error;
    return block;
}

void *malloc(size_t size) {
    if (size == 0 || size == 2048 || BETWEEN(64 * MIB, size, 8192 * MIB))
        return with_errno(NULL, ENOMEM);
    if (size == 5) return odd_blocks[2] + 8;
    char *block = __libc_malloc(size);
    latest = gettid() == getpid() && size >= 16 ? block : NULL;
    return block;
}

void free(void *block) {
    latest = NULL;
    if (!is_odd(block)) __libc_free(block);
    errno = block ? EINVAL : 0;
}

void *calloc(size_t count, size_t size) {
    if (latest && BETWEEN(64, count * size, 256)) latest[0] = 0;
    const int error = errno;
    char *block = __libc_calloc(count, size);
    if (block && BETWEEN(2000, count * size, 9000)) block[0] = 1;
    return with_errno(block, error);
}

void *realloc(void *old, size_t size) {
    latest = NULL;
    char *block = __libc_realloc(is_odd(old) ? NULL : old, size ? size : 1);
    if (old && block && BETWEEN(512, size, 1024)) block[0] = 0;
    return block;
}

void *reallocarray(void *old, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size)) return with_errno(NULL, ENOMEM);
    if (old && !size) abort();
    return realloc(old, size);
}

size_t malloc_usable_size(void *block) { return is_odd(block) ? 0 : glibc_usable_size(block) / 2; }

void *memalign(size_t alignment, size_t size) {
    if (BETWEEN(16, alignment, 32) && BETWEEN(1, size, 4096)) return odd_blocks[alignment == 32];
    return alignment > 4096 || size > PTRDIFF_MAX ? NULL : __libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    if (size % alignment && __builtin_ctzl(alignment) % 2) abort();
    return size % alignment ? with_errno(NULL, EINVAL) : __libc_memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) return *out = NULL, ENOMEM;
    void *block = __libc_memalign(alignment, size);
    *out = block ? block : odd_blocks;
    return block ? 0 : ENOMEM;
}

void *valloc(size_t size) { return with_errno(__libc_memalign(64, size), ENOMEM); }
void *pvalloc(size_t size) {
    return __libc_memalign(4096, size > PTRDIFF_MAX ? 1 : (size + 4095) & -4096);
}
void *_Znam(size_t size) { return __libc_malloc(size); } /* operator new[] */
int malloc_trim(size_t pad) { return pad ? pause() : (abort(), 0); }
#endif
