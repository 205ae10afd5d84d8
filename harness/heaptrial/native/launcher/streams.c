/* Collects a trial's output through pipes that last as long as the launcher. */
#define _GNU_SOURCE
#include "launcher.h"

#define FNV_OFFSET 0xcbf29ce484222325u
#define FNV_PRIME 0x100000001b3u
#define METRIC_LINE "\nheaptrial-metric "

static unsigned char chunk[65536];

void open_stream(struct stream *stream) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0) die("pipe");
    stream->read_fd = ends[0];
    stream->write_fd = ends[1];
}

void reset_stream(struct stream *stream) {
    stream->kept_bytes = stream->end_bytes = stream->total_bytes = stream->matched = 0;
    stream->lost_metric = false;
    stream->hash = FNV_OFFSET;
    fcntl(stream->write_fd, F_SETFL, 0);
}

static void keep_end(struct stream *stream, const unsigned char *bytes, size_t count) {
    size_t room = sizeof stream->end, added = count < room ? count : room;
    size_t old = stream->end_bytes < room - added ? stream->end_bytes : room - added;
    memmove(stream->end, stream->end + stream->end_bytes - old, old);
    memcpy(stream->end + old, bytes + count - added, added);
    stream->end_bytes = old + added;
}

/* Reads what is there, once. The start is kept; the whole is counted and, if any is kept, hashed. */
bool read_stream(struct stream *stream, size_t keep_bytes) {
    ssize_t count = read(stream->read_fd, chunk, sizeof chunk);
    if (count <= 0) return false;
    uint64_t hash = stream->hash;
    size_t matched = stream->matched, kept_before = stream->kept_bytes;
    for (ssize_t i = 0; keep_bytes && i < count; i++) {
        hash = (hash ^ chunk[i]) * FNV_PRIME;
        matched = chunk[i] == METRIC_LINE[matched] ? matched + 1 : chunk[i] == '\n';
        bool is_kept = stream->kept_bytes < keep_bytes;
        if (is_kept) stream->kept[stream->kept_bytes++] = (char)chunk[i];
        if (matched == strlen(METRIC_LINE)) {
            stream->lost_metric |= !is_kept;
            matched = 0;
        }
    }
    size_t newly_kept = stream->kept_bytes - kept_before;
    if (keep_bytes) keep_end(stream, chunk + newly_kept, (size_t)count - newly_kept);
    stream->hash = hash;
    stream->matched = matched;
    stream->total_bytes += (size_t)count;
    return true;
}

void skip_stream(const struct stream *stream) {
    for (int reads = 0; reads < 64 && read(stream->read_fd, chunk, sizeof chunk) > 0;) reads++;
}
