#include "watch/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/ci_log.h"
#include "process/interrupt.h"

enum { PIPE_SIZE = 256 << 10, BUFFER_SIZE = 1 << 20 };
static const double READER_PATIENCE_S = 1;

static const struct {
  int fd;
  const char *name;
} destinations[SD_STREAMS] = {{STDERR_FILENO, "standard error"},
                              {STDOUT_FILENO, "standard output"}};

void sd_reserve_standard_descriptors(void) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0) return;
}

// Otherwise the job's own writes must fail, as they would alone.
static bool is_open_for_writing(int fd) {
  int flags = fcntl(fd, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

static bool outputs_are_one(void) {
  struct stat out, error;
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
         out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

static sd_status open_pipe(sd_output_stream *stream, int *job_fd, sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe for the output");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
  stream->buffer = sd_alloc(BUFFER_SIZE, 1);
  stream->from = ends[0];
  *job_fd = stream->job_end = ends[1];
  return SD_OK;
}

sd_status sd_output_open(sd_output *output, size_t count, sd_wakeup room, sd_spawn_options *job,
                         sd_error *err) {
  sd_output_stream *errors = &output->streams[0], *results = &output->streams[1];
  SD_TRY(sd_writer_start(STDERR_FILENO, room, &errors->writer, err));
  if (count >= 1 && is_open_for_writing(STDERR_FILENO))
    SD_TRY(open_pipe(errors, &job->stderr_fd, err));
  if (count < 2 || !is_open_for_writing(STDOUT_FILENO)) return SD_OK;
  if (errors->from >= 0 && outputs_are_one()) {
    job->stdout_fd = job->stderr_fd;
    return SD_OK;
  }
  SD_TRY(sd_writer_start(STDOUT_FILENO, room, &results->writer, err));
  return open_pipe(results, &job->stdout_fd, err);
}

void sd_output_started(sd_output *output) {
  for (size_t i = 0; i < SD_STREAMS; i++) sd_close(&output->streams[i].job_end);
}

void sd_output_say(sd_output *output, const char *lines) {
  if (!output->streams[0].writer) return;
  SD_AUTO_BUFFER safe = {0};
  sd_append_log_safe(&safe, sd_bytes_of(lines), SD_ESCAPE_TEXT);
  sd_writer_put_lines(output->streams[0].writer, sd_buffer_text(&safe));
}

// The job cannot be given this error, and may have hours to run.
static void tell_error(sd_output *output, size_t stream, int error) {
  output->streams[stream].error_told = true;
  char line[200];
  snprintf(line, sizeof line, "shakedown: cannot write the job's %s: %s\n",
           destinations[stream].name, strerror(error));
  sd_output_say(output, line);
}

void sd_output_poll_set(sd_output *output, struct pollfd out[SD_STREAMS]) {
  for (size_t i = 0; i < SD_STREAMS; i++) {
    sd_output_stream *stream = &output->streams[i];
    sd_writer_state state =
        stream->from < 0 ? (sd_writer_state){0} : sd_writer_state_of(stream->writer);
    if (state.error == EPIPE) sd_close(&stream->from);
    else if (state.error && !stream->error_told) tell_error(output, i, state.error);
    out[i] = (struct pollfd){state.is_full ? -1 : stream->from, POLLIN};
  }
}

sd_bytes sd_output_relay(sd_output *output, size_t index) {
  sd_output_stream *stream = &output->streams[index];
  if (stream->from < 0) return sd_bytes_of("");
  ssize_t size = read(stream->from, stream->buffer, BUFFER_SIZE);
  if (size == 0) sd_close(&stream->from);
  sd_bytes bytes = {stream->buffer, size > 0 ? (size_t)size : 0};
  sd_writer_put(stream->writer, bytes);
  return bytes;
}

static bool flush(sd_writer *writer, sd_deadline deadline, int64_t interrupts_from_ns) {
  for (uint64_t unsent = sd_writer_state_of(writer).unsent;
       !sd_writer_flush(writer, sd_deadline_in(READER_PATIENCE_S));) {
    uint64_t before = unsent;
    unsent = sd_writer_state_of(writer).unsent;
    if (unsent == before &&
        (sd_deadline_passed(deadline) || sd_interrupted_since(interrupts_from_ns)))
      return false;
  }
  return true;
}

static void report_loss(sd_writer_state state, const char *name, bool job_was_cut_short,
                        sd_report *report) {
  if (!state.lost && !state.unsent) return;
  SD_AUTO_FREE char *text =
      sd_format("%" PRIu64 " bytes of the job's %s were lost: %s", state.lost + state.unsent, name,
                state.error ? strerror(state.error) : "nobody read them in time");
  // A reader such as head may leave when it likes.
  bool is_expected = state.error ? state.error == EPIPE : job_was_cut_short;
  if (is_expected) sd_strings_add(&report->notes, "%s", text);
  else if (report->failure) sd_set_text(&report->failure, "%s, and %s", report->failure, text);
  else report->failure = SD_MOVE(text);
}

bool sd_output_flush(sd_output *output, sd_deadline deadline, int64_t interrupts_from_ns,
                     bool job_was_cut_short, sd_report *report) {
  bool flushed = true;
  for (size_t i = 0; i < SD_STREAMS; i++) {
    sd_output_stream *stream = &output->streams[i];
    if (stream->writer) flushed &= flush(stream->writer, deadline, interrupts_from_ns);
    if (stream->buffer)
      report_loss(sd_writer_state_of(stream->writer), destinations[i].name, job_was_cut_short,
                  report);
  }
  return flushed;
}

void sd_output_hand_over(sd_output *output) {
  for (size_t i = 0; i < SD_STREAMS; i++) {
    int from = output->streams[i].from;
    if (from < 0 || fcntl(from, F_SETFL, 0) != 0) continue;
    sd_spawn_options cat = {(const char *[]){"cat", NULL}, .stdin_fd = from,
                            .stdout_fd = destinations[i].fd, .stderr_fd = SD_FD_NULL};
    pid_t pid;
    sd_error ignored;
    if (sd_spawn(&cat, &pid, &ignored) != SD_OK) return;
  }
}

void sd_output_close(sd_output *output) {
  sd_output_started(output);
  for (size_t i = 0; i < SD_STREAMS; i++) {
    sd_close(&output->streams[i].from);
    sd_writer_free(output->streams[i].writer);
    free(output->streams[i].buffer);
  }
}
