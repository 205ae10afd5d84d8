// Programs to record: scenes NAME [COUNT]
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <thread>
#include <vector>

constexpr size_t MIB = 1 << 20;

static void *filled(size_t size) { return memset(malloc(size), 1, size); }

static void every_entry_point() {
    // Each size is its own, so that a test can tell the calls apart.
    void *aligned;
    if (posix_memalign(&aligned, 64, 1001) != 0) abort();
    for (void *block : {aligned, malloc(1002), calloc(17, 59), realloc(nullptr, 1004), valloc(1005),
                        pvalloc(1006), aligned_alloc(16, 1008), memalign(128, 1009)}) {
        malloc_usable_size(block);
        free(reallocarray(realloc(block, 2001), 2, 1001));
    }
    free(nullptr);
    malloc_trim(0);
    std::align_val_t to{256};
#define OPERATORS(new, delete) \
    operator delete(operator new(1010)); \
    operator delete(operator new(1011), 1011); \
    operator delete(operator new(1012, std::nothrow), std::nothrow); \
    operator delete(operator new(1013, to), to); \
    operator delete(operator new(1014, to), 1014, to); \
    operator delete(operator new(1015, to, std::nothrow), to, std::nothrow);
    OPERATORS(new, delete)
    OPERATORS(new[], delete[])
    volatile size_t too_much = size_t{1} << 60;
    if (operator new(too_much, std::nothrow) || malloc(too_much)) abort();
    try {
        operator delete(operator new(too_much));
        abort();
    } catch (const std::bad_alloc &) {
    }
}

// One thread makes each block and another resizes and frees it, with at most 64 on the way.
static void hand_over(size_t count) {
    static std::atomic<void *> queue[64];
    std::thread consumer([&] {
        for (size_t i = 0; i < count; i++) {
            void *block;
            while (!(block = queue[i % 64].exchange(nullptr))) usleep(1);
            free(realloc(block, 3001));
        }
    });
    for (size_t i = 0; i < count; i++) {
        while (queue[i % 64]) usleep(1);
        queue[i % 64] = filled(2999);
    }
    consumer.join();
}

static void churn(size_t count) {
    static void *live[1000];
    for (size_t i = 0, state = 1; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        void *&block = live[(state >> 33) % 1000];
        free(block);
        block = filled(16 + (state >> 56));
    }
}

static void churn_on_threads(size_t count) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([=] {
            for (size_t n = 0; n < count; n++) free(realloc(malloc(40), 80 + n % 2000));
        });
    for (auto &thread : threads) thread.join();
}

// A thread forks. Its child frees a block that it inherited, and then becomes another program.
static void family(char *program) {
    void *inherited = filled(4 * MIB);
    std::thread([=] {
        if (fork() == 0) {
            filled(8 * MIB);
            free(inherited);
            execl(program, program, "hold", "20", nullptr);
        }
        wait(nullptr);
    }).join();
    free(inherited);
}

static void hold(size_t mib) {
    for (size_t i = 0; i < mib * 1024; i++) filled(1024);
}

int main(int argc, char **argv) {
    std::string name = argv[1];
    size_t count = argc > 2 ? strtoull(argv[2], nullptr, 10) : 0;
    if (name == "every") every_entry_point();
    if (name == "hand-over") hand_over(count);
    if (name == "churn") churn(count);
    if (name == "threads") churn_on_threads(count);
    if (name == "family") family(argv[0]);
    if (name == "hold") hold(count);
    if (name == "sparse") memset(malloc(512 * MIB), 1, count * MIB);
    if (name == "mapped")
        memset(mmap(nullptr, count * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, count * MIB);
    if (name == "killed") hold(count), filled(count * MIB), raise(SIGKILL);
    if (name == "ended") churn(count), kill(getppid(), SIGTERM), pause();
}
