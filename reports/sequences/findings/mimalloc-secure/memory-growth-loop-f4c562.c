/* A status other than 0 means that memory grew for as long as a loop ran, although it frees every block.
   cc -w -fno-builtin -pthread THIS.c && LD_PRELOAD=./LIBRARY.so ./a.out */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile b[256]; /* the blocks */
static __thread void *volatile p, *old;
#include <fcntl.h>
static size_t footprint(const char *path, const char *field) {
    char text[4096] = "";
    int fd = open(path, O_RDONLY);
    if (read(fd, text, sizeof text - 1) < 0 || close(fd) || !strstr(text, field)) _exit(0);
    return strtoull(strstr(text, field) + strlen(field), NULL, 10) * 1024;
}
static void broken(void) {
    fputs("memory grew for as long as a loop ran, although it frees every block\n", stderr), _exit(1);
}
static void *take(size_t k) {
    void *block = b[k];
    return b[k] = NULL, block;
}
static void must_stop_growing(void (*round)(void), size_t rounds, size_t bytes) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size_t size[6];
    for (size_t window = 0; window < 6; window++) {
        for (size_t i = 0; i < rounds; i++) round();
        for (int i = 0; i < 96; i++) free(p = malloc(4 << 20)); /* empties a quarantine */
        size[window] = footprint("/proc/self/smaps_rollup", "Rss:");
        if (window && size[window] < size[window - 1] + bytes) exit(0);
    }
    printf("heaptrial grows %.1f bytes a round\n", (size[5] - size[0]) / 5.0 / rounds), fflush(stdout);
    broken();
}
static void body0(void) {
    for (size_t i = 0; i < 256; i++) { b[i] = memalign(131072, 16); }
    for (size_t i = 0; i < 256; i++) { free(take(i)); }
}
int main(void) {
    must_stop_growing(body0, 128, 4194304);
    return 0;
}
