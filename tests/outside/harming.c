/* A user's program with one misuse behind each name. Its input is the name. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE 48
#define CASE(name) if (strcmp(wanted, name) == 0)

static struct object {
    int *count;
    void (*handler)(void);
    char text[SIZE - 16];
} *object;
static int count, *volatile nothing;
static char source[4096];

static void idle(void) {}

static struct object *make(void) {
    struct object *made = malloc(SIZE);
    *made = (struct object){&count, idle, "text"};
    return made;
}

static void *scribble(void *unused) {
    object->text[8] = 'x';
    return unused;
}

static void free_at_exit(void) { free(object); }

/* The misuse comes after another number of calls in each run, from the very same places. */
static void drift(void) {
    unsigned char rounds = 0;
    if (getrandom(&rounds, 1, 0) != 1) abort();
    for (int i = 0; i <= rounds % 64; i++) free(object = make());
    scribble(NULL);
}

static void crowd(long blocks) {
    for (long i = 0; i < blocks; i++) {
        struct object *made = make();
        if (i == blocks / 2) object = made;
    }
}

int main(void) {
    char wanted[32] = "";
    if (errno) return 1; /* as bzip2recover does; the observer must leave it alone */
    if (read(0, wanted, sizeof wanted - 1) < 0) return 1;
    object = make();
    pthread_t thread;
    CASE("write") free(object), scribble(NULL);
    CASE("reused") free(object), make(), scribble(NULL);
    CASE("copy") free(object), memcpy(source, object->text, 20);
    CASE("follow") return free(object), *object->count;
    CASE("call") free(object), object->handler();
    CASE("unrelated") return free(object), object->text[0] + *nothing;
    CASE("thread")
    free(object), pthread_create(&thread, NULL, scribble, NULL), pthread_join(thread, NULL);
    CASE("child") free(object), fork() ? (void)wait(NULL) : (void)scribble(NULL);
    CASE("moved") (void)!realloc(object, 2 * SIZE), scribble(NULL);
    CASE("drift") drift();
    CASE("crowd") crowd(atol(getenv("BLOCKS"))), free(object), scribble(NULL);
    CASE("twice") free(object), free(object);
    CASE("stale") free(object), make(), free(object);
    CASE("late") free(object), atexit(free_at_exit);
    CASE("byte") ((char *)object)[SIZE] = 'x', free(object);
    CASE("long") memcpy(object, source, SIZE + 40), free(object);
    CASE("crowded") make(), memset(object, 'x', SIZE + 40), free(object);
    CASE("string") make(), memset(object, 'x', SIZE), count = (int)strlen((char *)object);
    CASE("peek") make(), memcpy(source, object, SIZE + 24);
    CASE("slow") for (int i = 0; i < 12; i++) ((void **)object)[i] = malloc(SIZE);
    CASE("skip") ((char *)object)[SIZE] = 'x', ((char *)object)[SIZE + 60] = 'x';
    CASE("far") memset(object, 'x', 100000);
    CASE("before") ((char *)object)[-1] = 'x';
    CASE("both") ((char *)object)[SIZE] = 'x', memset(make(), 'x', 4 * SIZE);
    return 0;
}
