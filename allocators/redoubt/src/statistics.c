/* glibc's functions for tuning and inspecting the heap. */
#include "common.h"

#include <limits.h>
#include <stdio.h>

#include "footprint.h"
#include "large.h"
#include "process.h"
#include "quarantine.h"
#include "slabs.h"

/* Declared here, since <malloc.h> has no mallinfo2 before glibc 2.33. */
#define MALLINFO_FIELDS \
    arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost
struct mallinfo {
    int MALLINFO_FIELDS;
};
struct mallinfo2 {
    size_t MALLINFO_FIELDS;
};

/* Slots in threads' caches count as in use, as those in glibc's tcache do. */
static struct mallinfo2 measure(void) {
    process_init();
    size_t taken = slabs_taken_bytes(), resident = larger(slabs_resident_bytes(), taken);
    size_t used = taken - smaller(taken, quarantine_slot_bytes());
    return (struct mallinfo2){
        .arena = resident,
        .hblks = large_count(),
        .hblkhd = large_bytes(),
        .uordblks = used,
        .fordblks = resident - used,
    };
}

EXPORT struct mallinfo2 mallinfo2(void) { return measure(); }

static int saturated(size_t value) { return (int)smaller(value, INT_MAX); }

EXPORT struct mallinfo mallinfo(void) {
    struct mallinfo2 info = measure();
    return (struct mallinfo){
        .arena = saturated(info.arena),
        .hblks = saturated(info.hblks),
        .hblkhd = saturated(info.hblkhd),
        .uordblks = saturated(info.uordblks),
        .fordblks = saturated(info.fordblks),
    };
}

EXPORT void malloc_stats(void) {
    struct mallinfo2 info = measure();
    fprintf(stderr, "system bytes     = %10zu\nin use bytes     = %10zu\n",
            info.arena + info.hblkhd, info.uordblks + info.hblkhd);
}

EXPORT int malloc_info(int options, FILE *stream) {
    if (options != 0) {
        errno = EINVAL;
        return -1;
    }
    struct mallinfo2 info = measure();
    int written = fprintf(stream,
                          "<malloc version=\"1\">\n"
                          "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
                          "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n"
                          "<system type=\"current\" size=\"%zu\"/>\n"
                          "</malloc>\n",
                          info.fordblks, info.hblks, info.hblkhd, info.arena);
    return written < 0 ? -1 : 0;
}

/* Accepted and ignored: nothing at run time can weaken a defence. */
EXPORT int mallopt(int parameter, int value) {
    (void)parameter, (void)value;
    return 1;
}

EXPORT int malloc_trim(size_t kept_bytes) {
    process_init();
    return footprint_trim(kept_bytes);
}
