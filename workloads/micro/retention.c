/* Fills 4 MiB with blocks of each of three ranges of sizes in turn, and frees them all each time.
   What is resident after that is what the allocator kept. */
#include "workload.h"

#define PHASE_BYTES ((size_t)4 << 20)

static const size_t least_sizes[] = {64, 4096, 256 << 10};

int main(void) {
    uint64_t seed = 1;
    for (size_t phase = 0; phase < sizeof least_sizes / sizeof *least_sizes; phase++) {
        /* The blocks form a list, so that no table of them counts as kept. */
        void *first = NULL, **link = &first;
        for (size_t bytes = 0, size; bytes < PHASE_BYTES; bytes += size) {
            size = least_sizes[phase] + next_random(&seed) % (3 * least_sizes[phase]);
            *link = memset(touched(malloc(size)), 1, size);
            link = *link;
            *link = NULL;
        }
        for (void *next; first; first = next) {
            next = *(void **)first;
            free(first);
        }
    }
    report_metric("retained_rss_kib", resident_kib());
    return 0;
}
