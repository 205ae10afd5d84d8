"""The C that a finding's program may need. Each piece is included only if its name is used."""

HEADERS = {
    "errno.h": r"errno|EDOM",
    "fcntl.h": r"open\(",
    "malloc.h": r"\b(memalign|pvalloc|mall(oc_|opt|info))",
    "new": r"operator ",
    "pthread.h": r"pthread_",
    "semaphore.h": r"sem_",
    "stdint.h": r"uintptr_t|SIZE_MAX",
    "stdio.h": r"stderr",
    "stdlib.h": r"",
    "string.h": r"memset|strstr",
    "sys/prctl.h": r"prctl",
    "sys/wait.h": r"waitpid",
    "unistd.h": r"_exit|alarm|usleep|getpagesize|close\(",
}

# Each comes after those that it uses.
HELPERS = {
    "broken": """
static void broken(void) { fputs("$complaint\\n", stderr); _exit(1); }
""",
    "free_sized": """
$extern __attribute__((weak)) void free_sized(void *, size_t) $noexcept;
""",
    "free_aligned_sized": """
$extern __attribute__((weak)) void free_aligned_sized(void *, size_t, size_t) $noexcept;
""",
    "next": """
static size_t next(size_t at, size_t size) { /* both ends of a block, and some bytes between */
    size_t far = at + at / 4 + 1;
    return at < $dense || at + $dense >= size ? at + 1 : far + $dense < size ? far : size - $dense;
}
""",
    "fill": """
static void fill(void *p, size_t size, size_t k) {
    for (size_t at = 0; p && at < size; at = next(at, size)) ((char *)p)[at] = 1 + (k + at) % 127;
}
""",
    "holds": """
static int holds(void *p, size_t size, size_t k) {
    size_t at = 0;
    while (p && at < size && ((char *)p)[at] == (char)(1 + (k + at) % 127)) at = next(at, size);
    return !p || at >= size;
}
""",
    "is_zero": """
static int is_zero(void *p, size_t size) {
    size_t at = 0;
    while (p && at < size && !((char *)p)[at]) at = next(at, size);
    return !p || at >= size;
}
""",
    "overlaps": """
static int overlaps(size_t k) { /* a block of no bytes still has an address of its own */
    for (size_t j = 0; b[k] && j < sizeof b / sizeof *b; j++) {
        size_t ahead = (uintptr_t)b[j] - (uintptr_t)b[k];
        if (j != k && b[j] && (!ahead || ahead < $extent[k] || -ahead < $extent[j])) return 1;
    }
    return 0;
}
""",
    "resident": """
static size_t resident(void) {
    char text[512] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    if (read(fd, text, sizeof text - 1) < 0 || close(fd)) _exit(0);
    return strtoull(strstr(text, "Rss:") + 4, NULL, 10) * 1024;
}
""",
    "mapped": """
static size_t mapped(void) {
    char text[512] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    if (read(fd, text, sizeof text - 1) < 0 || close(fd)) _exit(0);
    return strtoull(text, NULL, 10) * getpagesize();
}
""",
    "take_turns": """
static struct worker { pthread_t id; sem_t go, done; void (*job)(void); int runs, left; } w[8];
static void take_turns(void *worker) {
    struct worker *me = (struct worker *)worker;
    for (int left = me->left; me->left == left && !sem_wait(&me->go) && me->job;)
        me->job(), sem_post(&me->done);
}
""",
    "on_thread": """
static void *work(void *worker) { take_turns(worker); return NULL; }
static void on_thread(int t, void (*job)(void)) { /* starts it if need be; a NULL job ends it */
    if (!w[t].runs) w[t].left = sem_init(&w[t].go, 0, 0) + sem_init(&w[t].done, 0, 0);
    if (!w[t].runs && (!job || pthread_create(&w[t].id, NULL, work, &w[t]))) return;
    w[t].job = job, w[t].runs = job != NULL, sem_post(&w[t].go);
    if (job) sem_wait(&w[t].done); else pthread_join(w[t].id, NULL);
}
""",
    "leave": """
static void leave(int t) { /* the thread returns, and goes on in a key's destructor */
    static pthread_key_t key, has_key;
    if (!has_key++) pthread_key_create(&key, take_turns);
    if (!w[t].left) pthread_setspecific(key, &w[t]), w[t].left = 1;
}
""",
    "in_child": """
static void in_child(void (*job)(void)) {
    int status = 0, child = fork();
    if (child == 0) { $in_child job(); exit(0); }
    if (child > 0 && waitpid(child, &status, 0) == child && status) broken();
}
""",
    "stay_busy": """
static struct busy { void *(*renew)(void *, size_t), *held[4]; size_t spawns, turn; } busy[8];
static void *passed[8];
static volatile size_t made;
static void *take_turn(void *thread) { /* hands its oldest block on, and renews another thread's */
    struct busy *me = (struct busy *)thread;
    void **place = &me->held[me->turn % 4];
    if (*place && *(void **)*place != place) broken();
    void *old = __atomic_exchange_n(&passed[me->turn % 8], *place, __ATOMIC_SEQ_CST);
    if ((*place = me->renew(old, me->turn++))) *(void **)*place = place;
    made = made + 1;
    return NULL;
}
static void *stay_busy(void *me) {
    for (pthread_t id; !((struct busy *)me)->spawns || !pthread_create(&id, NULL, take_turn, me);)
        if (((struct busy *)me)->spawns) pthread_join(id, NULL); else take_turn(me);
    _exit(0);
}
""",
}
