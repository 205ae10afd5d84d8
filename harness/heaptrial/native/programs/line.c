/* One line of a sequence, as statements. A line of several calls is a loop over `i`. */ //? false
#include "program.c" //? false
#ifdef __x86_64__ //? false
//% if part == "renewal"
static void *$renew(void *old, size_t turn) {
    size_t size = sizeof old + $size;
    (void)turn; //? false
    return realloc(old, size); //? op == "busy_realloc"
    free(old); //? op != "busy_realloc"
    return calloc(1, size); //? op == "busy_calloc"
    return posix_memalign(&old, $extra, size) ? NULL : old; //? op == "busy_aligned"
    return malloc(size); //? op in ("busy_malloc", "busy_threads")
}
//% elif part == "handover"
static void handover(void) { //? false
    on_thread($thread, $job); //? op not in ("join", "detach", "start")
    on_thread($thread, NULL); //? op == "join"
    on_thread($thread, nothing); //? op == "start"
    detach($thread); //? op == "detach"
} //? false
//% elif part == "sweep"
static void begin_sweep(void) { //? false
    try_each_point($first, $last);
} //? false
//% elif part == "race"
static void whole_race(void) { //? false
    race($thread, $stopped, $rival, $job);
} //? false
//% elif part == "rival's exit"
static void exit_of_rival(void) { //? false
    exit_next($thread);
} //? false
//% else
static void statements(void) { //? false
    be_stopped(); //? is_stopped
    exit_next($thread), step(1); //? is_stopped and op == "join"
    for (size_t i = 0; i < $times; i++) { //? loops
    before_resize($k, $total); //? op in RESIZING and "touch" in ops
    old = take($k); //? op in RESIZING and "touch" not in ops
    must_hold(b[$k], usable[$k], $k); //? rereads and op == "malloc_usable_size"
    old = take($k); //? is_stopped and op in RELEASING
    errno = EDOM; //? checks and uses_errno
    sweep->may_stop = 0; //? is_refused and op in ENTRY_POINTS
    step(1); //? is_stopped and op != "join"

    $p = malloc($size); //? op == "malloc"
    $p = calloc($extra, $size); //? op == "calloc"
    $p = realloc(old, $size); //? op == "realloc"
    $p = reallocarray(old, $extra, $size); //? op == "reallocarray"
    $p = aligned_alloc($extra, $size); //? op == "aligned_alloc"
    $p = memalign($extra, $size); //? op == "memalign"
    $p = valloc($size); //? op == "valloc"
    $p = pvalloc($size); //? op == "pvalloc"
    out = &code, code = posix_memalign(&out, $extra, $size); //? op == "posix_memalign"
    $p = code || out == &code ? NULL : out; //? op == "posix_memalign"
    free($block); //? op == "free"
    free_sized ? free_sized($block, asked[$k]) : free($block); //? op == "free_sized"
//% if op == "free_aligned_sized"
    free_aligned_sized ? free_aligned_sized($block, $alignment, asked[$k]) : free($block);
//% endif
#ifdef __cplusplus //? false
    try { code = 0; //? form in ("new", "new_aligned")
    $p = $new($size); //? form == "new"
    $p = $new($size, std::align_val_t($extra)); //? form == "new_aligned"
    } catch (std::bad_alloc &) { code = 1, $p = NULL; } //? form in ("new", "new_aligned")
    $p = $new($size, std::nothrow); //? form == "new_nothrow"
    $p = $new($size, std::align_val_t($extra), std::nothrow); //? form == "new_aligned_nothrow"
    $delete($block); //? form == "delete"
    $delete($block, std::nothrow); //? form == "delete_nothrow"
    $delete($block, asked[$k]); //? form == "delete_sized"
    $delete($block, std::align_val_t($alignment)); //? form == "delete_aligned"
    $delete($block, std::align_val_t($alignment), std::nothrow); //? form == "delete_aligned_nothrow"
    $delete($block, asked[$k], std::align_val_t($alignment)); //? form == "delete_sized_aligned"
#endif //? false
//% if op == "malloc_usable_size"
    usable[$k] = malloc_usable_size(b[$k]);
    if (b[$k] && usable[$k] < asked[$k]) broken(); //? goal == "usable_size_short"
//% elif op == "malloc_object_size"
    if (b[$k] && malloc_object_size) {
        size_t half = asked[$k] / 2, rest = malloc_object_size((char *)b[$k] + half);
        if (malloc_object_size(b[$k]) < asked[$k] || rest < asked[$k] - half) broken();
        if (malloc_object_size_fast && malloc_object_size_fast(b[$k]) < asked[$k]) broken();
    }
//% endif
    malloc_trim($size); //? op == "malloc_trim"
    mallopt($parameter, $size); //? op == "mallopt"
    mallinfo(); //? op == "mallinfo"
    mallinfo2(); //? op == "mallinfo2"
    malloc_info(0, stderr); //? op == "malloc_info"
    malloc_stats(); //? op == "malloc_stats"
    step(0); //? is_stopped and op != "join"
    sweep->calls++; //? is_rival and op in ENTRY_POINTS

//% if checks
    must_be_zero($p, $total); //? goal == "not_zeroed"
    if ($total >= $least && (uintptr_t)$p % $value) broken(); //? goal == "misaligned"
    if ((uintptr_t)$p % $value) broken(); //? goal == "weak_alignment"
    if ($p) broken(); //? goal == "impossible_served"
    if (!$p && $total != 0) broken(); //? goal == "refused" and not form
    if (!$p) broken(); //? (goal.endswith("_refused") and "stop" not in goal) or (goal == "refused" and form)
    if (!$p && !code) broken(); //? goal == "new_null"
#ifdef __cplusplus //? false
    if (!$p && std::get_new_handler()) broken(); //? goal == "handler_skipped"
#endif //? false
    if (!$p && $total == 0) broken(); //? goal == "zero_size_null"
    if ($p && $total == 0) broken(); //? goal == "resize_to_zero_block"
    if (errno == 0) broken(); //? goal == "errno_cleared"
    if (errno != EDOM) broken(); //? goal == "free_sets_errno"
    if ($p && errno != EDOM) broken(); //? goal == "success_sets_errno"
    if (!$p && errno == EDOM) broken(); //? goal == "failure_keeps_errno"
    if (!$p && errno != ENOMEM) broken(); //? goal == "errno_not_enomem" and not limits
    if (!$p && errno != ENOMEM && errno != EAGAIN) broken(); //? goal == "errno_not_enomem" and limits
    if ((size_t)code == $value) broken(); //? goal == "wrong_error" and not lacks_block
    if (!code && !$p) broken(); //? goal == "wrong_error" and lacks_block
    if (code && !out) broken(); //? goal == "null_stored"
    if (code && out && out != &code) broken(); //? goal == "out_parameter_changed"
//% endif
    keep($k, usable[$k]); //? op == "malloc_usable_size"
    after_resize($k, $total); //? op in RESIZING
    keep($k, asked[$k] = $total); //? tracks and op in ALLOCATING and op != "pvalloc"
    keep($k, asked[$k] = ($total + getpagesize() - 1) & -(size_t)getpagesize()); //? tracks and op == "pvalloc"

    $job(); //? op == "repeat"
    contend($job, $size, $extra); //? op == "contend"
    if (!refuse($kinds, $in_a_row)) exit(0); //? op == "refuse"
    if (sweep->point && !$limit((sweep->point - 1) * $size)) exit(0); //? op in LIMITS
    sweep->may_stop = sweep->has_refused; //? op in LIMITS
    lift(); //? op == "lift"
    if (!check_guards($size, $extra)) lacks_defence(); //? op == "check_guards"
    if (!check_quarantine($size)) lacks_defence(); //? op == "check_quarantine"
    if (!check_purging($size)) lacks_defence(); //? op == "check_purging"
    if (!check_wiping($size)) lacks_defence(); //? op == "check_wiping"
#ifdef __cplusplus //? false
    std::set_new_handler(new_handler); //? op == "new_handler"
#endif //? false
    in_child($job); //? op == "fork"
    must_stop_growing($job, $times, $size); //? op == "cycle"
    start_busy($renew, 0); //? op in BUSY and op != "busy_threads"
    start_busy($renew, 1); //? op == "busy_threads"
    await_blocks($times); //? op == "await" and is_busy
    pthread_atfork($job, $job, $job); //? op == "atfork"
    free(p = malloc($size)); //? op == "handler"
    leave($thread); //? op == "leave" and thread
    usleep($size * 1000); //? op == "pause"
    strerror(-1); /* glibc frees this text after the thread's destructors */ //? op == "strerror"
    } //? loops
} //? false
//% endif
#endif //? false
