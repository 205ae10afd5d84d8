/* The C++ entry points. Throwing, and the calls between operators, are left to the C++ runtime. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "recorder.h"
#include "../operators.h"

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

/* Whichever definition of each the dynamic linker chose. */
#define ADDRESS(event, name, ...) (const char *)name,
static const char *const volatile in_effect[] = {
    (const char *)malloc, EACH_NEW(ADDRESS) EACH_DELETE(ADDRESS)};

/* A program that replaces some operators relies on the others to call those. Its blocks are then
   recorded where they reach malloc and free. */
static bool all_are_ours(void) {
    static enum { UNDECIDED, OURS, REPLACED } decided;
    if (!LOAD(&decided)) {
        bool ours = true;
        for (size_t i = 0; i < sizeof in_effect / sizeof *in_effect; i++)
            ours &= in_effect[i] >= __ehdr_start && in_effect[i] < __etext;
        STORE(&decided, ours ? OURS : REPLACED);
    }
    return decided == OURS;
}

/* RTLD_NEXT would miss a runtime that a plug-in brought, and find an allocator's operators. */
static void *runtime_symbol(const char *name) {
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (!runtime) runtime = dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(runtime ? runtime : dlopen("libstdc++.so.6", RTLD_LAZY), name);
}

#define IN_RUNTIME(name) \
    ({ \
        static __typeof__(name) *found; \
        if (!LOAD(&found)) STORE(&found, (__typeof__(name) *)runtime_symbol(#name)); \
        found; \
    })

#define DEFINE_NEW(event, name, parameters, arguments, alignment) \
    void *name parameters { \
        void *block = all_are_ours() ? allocate(event, size, alignment) : NULL; \
        return block ? block : IN_RUNTIME(name) arguments; \
    }
#define DEFINE_DELETE(event, name, parameters, arguments) \
    void name parameters { \
        if (all_are_ours()) release(event, block); \
        else IN_RUNTIME(name) arguments; \
    }
EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
