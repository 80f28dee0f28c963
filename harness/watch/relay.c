#include "watch/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/memory.h"

enum { PIPE_SIZE = 256 << 10, BUFFER_SIZE = 1 << 20 };

static bool outputs_are_one(void) {
  struct stat out, error;
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
         out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

static sd_status add_stream(sd_relay *relay, int to, int *command_end, sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe for the output");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
  relay->streams[relay->count++] = (struct sd_relay_stream){ends[0], ends[1], to};
  *command_end = ends[1];
  return SD_OK;
}

sd_status sd_relay_open(sd_relay *relay, bool both, sd_spawn_options *command, sd_error *err) {
  relay->buffer = sd_alloc(BUFFER_SIZE, 1);
  SD_TRY(add_stream(relay, STDERR_FILENO, &command->stderr_fd, err));
  if (!both) return SD_OK;
  if (!outputs_are_one()) return add_stream(relay, STDOUT_FILENO, &command->stdout_fd, err);
  command->stdout_fd = command->stderr_fd;
  return SD_OK;
}

void sd_relay_started(sd_relay *relay) {
  for (size_t i = 0; i < relay->count; i++) sd_close(&relay->streams[i].command_end);
}

void sd_relay_close(sd_relay *relay) {
  sd_relay_started(relay);
  for (size_t i = 0; i < relay->count; i++) sd_close(&relay->streams[i].from);
  free(relay->buffer);
  *relay = (sd_relay){0};
}

bool sd_relay_poll_set(const sd_relay *relay, struct pollfd out[SD_RELAY_STREAMS]) {
  bool open = false;
  for (size_t i = 0; i < SD_RELAY_STREAMS; i++) {
    out[i] =
        (struct pollfd){.fd = i < relay->count ? relay->streams[i].from : -1, .events = POLLIN};
    open |= out[i].fd >= 0;
  }
  return open;
}

sd_bytes sd_relay_read(sd_relay *relay, size_t stream) {
  int *from = &relay->streams[stream].from;
  ssize_t size = stream < relay->count && *from >= 0 ? read(*from, relay->buffer, BUFFER_SIZE) : -1;
  if (size == 0) sd_close(from);
  return (sd_bytes){relay->buffer, size > 0 ? (size_t)size : 0};
}

void sd_relay_pass_on(sd_relay *relay, size_t stream, sd_bytes bytes) {
  sd_error err;
  if (bytes.size &&
      sd_write_all(relay->streams[stream].to, bytes.data, bytes.size, SD_NO_DEADLINE, &err) !=
          SD_OK &&
      err.os_error == EPIPE)
    sd_close(&relay->streams[stream].from);
}
