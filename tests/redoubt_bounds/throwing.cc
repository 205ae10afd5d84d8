// One more shape for plain.c: the pointer comes from a call that may throw, and meets a handler.
#include <stdexcept>
#include <string>

static char *checked(char *block, long attempt) {
    if (attempt == 0) throw std::runtime_error(std::string(100, 'x'));
    return block;
}
static char *(*volatile fetch)(char *, long) = checked;

extern "C" void write_after_a_throw(char *block, long size, long reach) {
    for (long attempt = 0; attempt < size; attempt++) {
        try {
            fetch(block, attempt)[reach] = 0;
            return;
        } catch (const std::runtime_error &error) {
            block[0] = error.what()[99];
        }
    }
}
