#include "scan.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "metadata.h"
#include "roots.h"

/* Bits of an entry in /proc/self/pagemap. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)
#define PAGE_GUARD ((uint64_t)1 << 58)

#define PAGES_AT_ONCE 2048

struct scan {
    word_visitor *visit;
    int pagemap, memory;
};

/* Through the kernel, since before Linux 6.15 a guard marker looks like a page in swap. */
static bool scan_swapped_page(const struct scan *scan, uintptr_t page) {
    uintptr_t words[128];
    for (size_t at = 0; at < roots.page_size; at += sizeof words) {
        if (!file_read_at(scan->memory, words, sizeof words, page + at)) return errno == EIO;
        scan->visit(words, sizeof words / sizeof *words);
    }
    return true;
}

/* A page that was never written, being absent or still its file's, holds no pointer. */
static bool scan_pages(const struct scan *scan, uintptr_t start, size_t count) {
    static uint64_t entries[PAGES_AT_ONCE];
    size_t offset = start / roots.page_size * sizeof *entries;
    if (!file_read_at(scan->pagemap, entries, count * sizeof *entries, offset)) return false;
    for (size_t i = 0; i < count; i++) {
        uintptr_t page = start + i * roots.page_size;
        if (entries[i] & (PAGE_OF_FILE | PAGE_GUARD)) continue;
        if (entries[i] & PAGE_PRESENT) {
            scan->visit((const uintptr_t *)page, roots.page_size / sizeof(uintptr_t));
        } else if (entries[i] & PAGE_SWAPPED && !scan_swapped_page(scan, page)) {
            return false;
        }
    }
    return true;
}

/* A line of /proc/self/maps starts "START-END rwxp". */
static bool scan_mapping(const struct scan *scan, const char *line) {
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
    bool is_private_and_readable = rest[1] == 'r' && rest[4] == 'p';
    if (!is_private_and_readable || start >> 63 || strstr(rest, " [vvar")) return true;
    /* Margins keep a mapping of metadata from merging with any other. */
    if (is_metadata(start)) return true;
    while (start < end) {
        size_t count = smaller((end - start) / roots.page_size, PAGES_AT_ONCE);
        if (!scan_pages(scan, start, count)) return false;
        start += count * roots.page_size;
    }
    return true;
}

static bool scan_mappings(const struct scan *scan, int maps) {
    static char text[4096];
    char line[128];
    size_t line_length = 0;
    long length;
    while ((length = syscall(SYS_read, maps, text, sizeof text)) > 0) {
        for (long i = 0; i < length; i++) {
            if (text[i] != '\n') {
                if (line_length < sizeof line - 1) line[line_length++] = text[i];
                continue;
            }
            line[line_length] = '\0';
            line_length = 0;
            if (!scan_mapping(scan, line)) return false;
        }
    }
    return length == 0;
}

/* By thread, since /proc/self shows no memory once the main thread has ended. */
bool scan_memory(word_visitor *visit) {
    int maps = file_open("/proc/thread-self/maps");
    struct scan scan = {
        .visit = visit,
        .pagemap = file_open("/proc/thread-self/pagemap"),
        .memory = file_open("/proc/thread-self/mem"),
    };
    bool saw_everything = maps >= 0 && scan.pagemap >= 0 && scan_mappings(&scan, maps);
    file_close(maps);
    file_close(scan.pagemap);
    file_close(scan.memory);
    return saw_everything;
}
