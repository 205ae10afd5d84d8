/* Output. stdio's streams are avoided, because they allocate. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "run.h"

void print(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(1);
}

const char *op_name(unsigned op) {
#define AS_OP_NAME(name, traits) #name,
    static const char *const names[] = {OPS(AS_OP_NAME)};
    return op < OP_OWN ? names[op] : hooks.name(op);
}

const char *promise_name(unsigned promise) {
#define AS_NAME(name) #name,
    static const char *const names[] = {"none", "limited", PROMISES(AS_NAME) ANSWERS(AS_NAME)};
    return names[promise];
}

void print_calls(const struct sequence *sequence) {
    print("[");
    for (size_t at = 0; at < sequence->length; at++) {
        const struct call *call = &sequence->calls[at];
        print("%s[\"%s\",%u,%u,%u,%u,%zu,%zu,%zu]", at ? "," : "", op_name(call->op), call->thread,
              call->slot, call->count, call->stride, call->size, call->step, call->extra);
    }
    print("]");
}
