/* Preloaded into a program to prove whose malloc it gets. Ends the program before main. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "next_symbol.h"

static void say(const char *text) {
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(1);
}

static const char *malloc_provider(void) {
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1((void *)malloc, &info, (void **)&symbol, RTLD_DL_SYMENT)) return "";
    /* A non-PIE program that takes malloc's address lends it a stub, which defines nothing. */
    int is_stub = symbol && symbol->st_shndx == SHN_UNDEF;
    if (is_stub && !dladdr(next_symbol("malloc", BASE_VERSION), &info)) return "";
    return info.dli_fname;
}

static int program_names(const char *symbol) {
    struct link_map *program = NULL;
    if (dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program) != 0) return 0;
    ElfW(Addr) names = 0;
    size_t length = 0;
    for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRSZ) length = entry->d_un.d_val;
    }
    /* Some architectures' loaders leave this address unrelocated. */
    if (names < program->l_addr) names += program->l_addr;
    return memmem((const void *)names, length, symbol, strlen(symbol)) != NULL;
}

/* A C++ program that links an allocator keeps that one's operator new, whatever malloc it gets. */
static const char *rival_for_new(const char *provider) {
    Dl_info of_new, of_malloc;
    if (!program_names("_Znwm") && !program_names("_Znam")) return NULL;
    if (!dladdr(dlsym(RTLD_DEFAULT, "_Znwm"), &of_new)) return NULL;
    if (strcmp(of_new.dli_fname, provider) == 0) return NULL;
    void *library = dlopen(of_new.dli_fname, RTLD_NOLOAD | RTLD_LAZY);
    int is_allocator = library && dladdr(dlsym(library, "malloc"), &of_malloc) &&
                       of_malloc.dli_fbase == of_new.dli_fbase;
    return is_allocator ? of_new.dli_fname : NULL;
}

__attribute__((constructor)) static void testify(int argc, char **argv) {
    /* A recipe's command prefix loads this library too, and must run on. */
    const char *prefix = getenv("HEAPTRIAL_PREFIX");
    if (prefix && argc > 0) {
        const char *program = getenv("HEAPTRIAL_PROGRAM");
        const char *script = (const char *)getauxval(AT_EXECFN);
        if (!program || (strcmp(argv[0], program) != 0 && strcmp(script, program) != 0)) return;
    }
    const char *provider = malloc_provider();
    const char *intended = getenv("HEAPTRIAL_LIBRARY");
    Dl_info info;
    void *handle = intended ? dlopen(intended, RTLD_NOLOAD | RTLD_LAZY) : NULL;
    struct link_map *map = NULL;
    int matches = handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 &&
                  dladdr(map->l_ld, &info) && strcmp(info.dli_fname, provider) == 0;
    say(matches ? "\nheaptrial-provider intended " : "\nheaptrial-provider other ");
    say(provider);
    say("\n");
    const char *rival = rival_for_new(provider);
    if (rival) {
        say("heaptrial-rival ");
        say(rival);
        say("\n");
    }

    char *volatile block = malloc(24);
    if (!block) _exit(1);
    block[0] = 1;
    free(block);
    say("heaptrial-allocates\n");
    _exit(0);
}
