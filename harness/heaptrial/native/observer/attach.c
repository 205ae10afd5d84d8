/* Joins the launcher's shared page, and learns whose code lies where. */
#define _GNU_SOURCE
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../next_symbol.h"
#include "misuse.h"

/* Far from any heap, so that an overflow can neither reach the record nor fault on our account. */
#define REMOTE_ADDRESS ((char *)0x3d0000000000)
#define TABLES_OFFSET (1ul << 30)
#define SIGNAL_STACK_BYTES (128 * 1024)

static struct record unshared;
struct record *record = &unshared;
bool follows_tree;
struct span allocator_span;
static struct span program_span, libc_span, pthread_span, observer_span;

EXPORT struct record *heaptrial_record(void) { return record == &unshared ? NULL : record; }

static bool within(struct span span, const void *code) {
    return (uintptr_t)code >= span.start && (uintptr_t)code < span.end;
}

enum owner owner_of(const void *code) {
    /* libc comes first: when it is the allocator too, only a call under way shows its malloc. */
    if (within(libc_span, code) || within(pthread_span, code)) return OWNER_libc;
    if (within(allocator_span, code)) return OWNER_allocator;
    if (within(observer_span, code)) return OWNER_observer;
    return within(program_span, code) ? OWNER_program : OWNER_unknown;
}

static struct span span_of(const struct dl_phdr_info *object) {
    struct span span = {UINTPTR_MAX, 0};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD) continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (start < span.start) span.start = start;
        if (start + segment->p_memsz > span.end) span.end = start + segment->p_memsz;
    }
    return span;
}

static bool is_named(const char *path, const char *wanted) {
    const char *slash = strrchr(path, '/');
    return strcmp(slash && !strchr(wanted, '/') ? slash + 1 : path, wanted) == 0;
}

static int note_object(struct dl_phdr_info *object, size_t size, void *library) {
    (void)size;
    struct span span = span_of(object);
    if (!program_span.end) program_span = span;
    if (within(span, (void *)gnu_get_libc_version)) libc_span = span;
    /* Before glibc 2.34 this part of libc stands apart, and raise() runs in it. */
    if (is_named(object->dlpi_name, "libpthread.so.0")) pthread_span = span;
    if (within(span, (void *)note_object)) observer_span = span;
    if (is_named(object->dlpi_name, library)) allocator_span = span;
    return 0;
}

static void leave_record(void) { record = &unshared; }

/* A descendant may have put a file of its own in the record's place. */
static bool holds_record(void) {
    struct stat file;
    return fstat(RECORD_FD, &file) == 0 && file.st_size == RECORD_BYTES && file.st_nlink == 0;
}

static void attach(int argc, char **argv) {
    const char *program = getenv("HEAPTRIAL_PROGRAM");
    char *library = getenv("HEAPTRIAL_LIBRARY");
    if (!program || !library || argc < 1) return;
    follows_tree = getenv("HEAPTRIAL_TREE") != NULL;
    if (follows_tree ? !holds_record() : strcmp(argv[0], program) != 0) return;
    void *page = mmap(REMOTE_ADDRESS, RECORD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, RECORD_FD, 0);
    if (page == MAP_FAILED) return;
    if (!follows_tree) close(RECORD_FD);
    void *stack = mmap(REMOTE_ADDRESS + SIGNAL_STACK_BYTES, SIGNAL_STACK_BYTES,
                       PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) return;

    dl_iterate_phdr(note_object, library);
    record = page;
    record->forwards = (record->forwards || !record->attached) &&
                       within(observer_span, dlsym(RTLD_DEFAULT, "malloc")) && wrappers_run() &&
                       within(allocator_span, forwarded_malloc());
    if (getenv("HEAPTRIAL_TRACK")) {
        start_tracking(REMOTE_ADDRESS + TABLES_OFFSET);
        read_script();
    }
    if (getenv("HEAPTRIAL_FRAMES")) want_backtrace();
    if (!follows_tree) pthread_atfork(NULL, NULL, leave_record);
    watch_for_stops(stack, SIGNAL_STACK_BYTES);
    if (record->heap.tracked) follow_misuse(REMOTE_ADDRESS + 2 * TABLES_OFFSET);
    /* A library with a memcpy of its own can end the process outside every call we wrap. */
    if (owner_of(dlsym(RTLD_DEFAULT, "memcpy")) == OWNER_allocator) watch_for_raw_exits();
    record->attached = 1;
}

/* A program may count on errno being 0 at its start, and a sandbox refuses some of our calls. */
__attribute__((constructor)) static void start(int argc, char **argv) {
    const int saved = errno;
    attach(argc, argv);
    errno = saved;
}
