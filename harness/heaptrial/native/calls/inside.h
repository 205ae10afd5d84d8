/* What the interpreter's own files say to each other. */
#ifndef HEAPTRIAL_INSIDE_H
#define HEAPTRIAL_INSIDE_H

#include <pthread.h>

#include "run.h"

/* interpret.c */
_Noreturn void interpret(const struct sequence *);
void run_lines(size_t from, size_t to);
void note(unsigned promise, size_t value);
void start_thread(pthread_t *, void *(*work)(void *), void *argument);
void record_death(int status);

/* perform.c */
void perform(const struct call *);

/* busy.c */
void start_busy(const struct call *);
void await_busy(uint32_t blocks_made);
void forget_busy(void);

/* growth.c */
void screen_growth(const struct call *, size_t from, size_t to);
void prove_growth(const struct call *, size_t from, size_t to);

/* blocks.c */
extern size_t dense_bytes, live_blocks, abandoned_blocks;
void enter_block(uint32_t slot);
void remove_block(uint32_t slot);
void fill_block(const struct block *, size_t size);
/* A tag of 0 stands for zeroes. */
bool block_holds(const unsigned char *pointer, size_t size, uint8_t tag);
void check_block(const struct block *);
void check_every_block(void);

/* machine.c */
struct footprint {
    size_t resident, mapped;
};
struct activity {
    uint64_t ran_ns, waited_ns;
    unsigned threads;
    bool is_awake, is_in_kernel_wait;
};
struct footprint footprint_of(pid_t);
size_t exactly_resident(void);
struct activity activity_of(pid_t);
pid_t first_child(void); /* of this process, or 0 */
bool machine_would_map(size_t bytes);
bool mappings_run_short(void);

#endif
