/* Usage: fragmentation MIB. Fills the heap with small blocks, frees most of them at random, and
   asks for blocks too large for the holes. Then it frees everything and sees what was handed back. */
#include <sys/mman.h>

#include "stress.h"

#define PHASES 3
#define LEAST_SIZE 64
#define SURVIVOR_PERCENT 10

int main(int argc, char **argv) {
    const size_t phase_bytes = number_argument(argc, argv, 1) << 20;
    /* The table is mapped apart, so that it does not count as memory that the allocator kept. */
    const size_t table_bytes = PHASES * (phase_bytes / LEAST_SIZE + 1) * sizeof(struct block);
    struct block *blocks =
        mmap(NULL, table_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (blocks == MAP_FAILED) out_of_memory();

    uint64_t checksum = 0, state = 1;
    size_t count = 0;
    for (unsigned phase = 0; phase < PHASES; phase++) {
        size_t first = count;
        for (size_t bytes = 0; bytes < phase_bytes; bytes += blocks[count++].size) {
            blocks[count] = stamped(random_size(&state, LEAST_SIZE << 2 * phase, 2), count);
            memset(blocks[count].bytes + 1, 1, blocks[count].size - 2);
        }
        for (size_t i = first; i < count; i++) {
            if (next_random(&state) % 100 >= SURVIVOR_PERCENT) retire(&blocks[i], &checksum);
        }
    }
    double fragmented_kib = resident_kib();
    for (size_t i = 0; i < count; i++) retire(&blocks[i], &checksum);
    munmap(blocks, table_bytes);
    report_metric("fragmented_rss_kib", fragmented_kib);
    report_metric("retained_rss_kib", resident_kib());
    report_checksum(checksum);
    return 0;
}
