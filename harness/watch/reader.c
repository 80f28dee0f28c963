#include "watch/reader.h"

#include "base/io.h"

enum { PHASES_NESTED_MAX = 32, LAST_ROUNDS_MAX = 1024 };

static const char *innermost_phase(const sd_reader *reader) {
  return reader->phases.count ? reader->phases.items[reader->phases.count - 1] : NULL;
}

static void tell_monitors(sd_reader *reader, sd_news news) {
  reader->trials += news.marks;
  news.trials = reader->trials;
  news.phase = innermost_phase(reader);
  for (size_t i = 0; i < reader->runner_count; i++) sd_runner_mark(&reader->runners[i], &news);
}

static sd_news no_news(void) { return (sd_news){.output = {sd_bytes_of(""), sd_bytes_of("")}}; }

// Reads the streams whose entry has a descriptor.
static void read_output(sd_reader *reader, const struct pollfd streams[SD_STREAMS]) {
  for (size_t i = 0; i < reader->runner_count; i++) sd_runner_before_read(&reader->runners[i]);
  sd_news news = no_news();
  for (size_t i = 0; i < SD_STREAMS; i++) {
    if (streams[i].fd >= 0) news.output[i] = sd_output_relay(&reader->output, i);
    if (reader->has_pattern)
      news.marks += sd_count_marks(&reader->lines[i], &reader->pattern, news.output[i]);
  }
  tell_monitors(reader, news);
}

static void change_phase(sd_reader *reader, const char *begun) {
  pthread_mutex_lock(&reader->phase_lock);
  if (begun) sd_strings_add(&reader->phases, "%s", begun);
  else free(reader->phases.items[--reader->phases.count]);
  pthread_mutex_unlock(&reader->phase_lock);
}

static const char *obey(void *context, sd_request request, const char *name) {
  sd_reader *reader = context;
  if (request != SD_REQUEST_MARK && reader->phases_frozen) return NULL;
  if (request == SD_REQUEST_END && reader->phases.count == 0) return "no phase has begun";
  if (request == SD_REQUEST_BEGIN && reader->phases.count == PHASES_NESTED_MAX)
    return "too many phases have begun and not ended";
  sd_news news = no_news();
  news.by_request = true;
  news.phase_changes = request != SD_REQUEST_MARK;
  // A job that does both would have each trial counted twice.
  news.marks = request == SD_REQUEST_MARK && !reader->has_pattern;
  tell_monitors(reader, news);
  if (news.phase_changes) change_phase(reader, request == SD_REQUEST_BEGIN ? name : NULL);
  return NULL;
}

static void ask_monitors(void *context, sd_question *question) {
  sd_reader *reader = context;
  for (size_t i = 0; i < reader->runner_count; i++) sd_runner_answer(&reader->runners[i], question);
}

static void serve(sd_reader *reader) {
  sd_channel_serve(reader->channel, reader->keeper,
                   &(sd_channel_handler){obey, ask_monitors, reader});
}

static bool has_request(const sd_reader *reader) {
  return poll(&(struct pollfd){sd_channel_fd(reader->channel), POLLIN}, 1, 0) > 0;
}

static void read_the_rest(sd_reader *reader) {
  struct pollfd all[SD_STREAMS] = {{reader->output.streams[0].from},
                                   {reader->output.streams[1].from}};
  read_output(reader, all);
  for (int round = 0; round < LAST_ROUNDS_MAX && has_request(reader); round++) serve(reader);
}

static void *read_all(void *argument) {
  enum { CHANNEL = SD_STREAMS, WAKEUP };
  sd_reader *reader = argument;
  sd_error ignored;
  while (!reader->keeper && !reader->stops)
    if (sd_wait_fd(reader->wakeup.fd, POLLIN, SD_NO_DEADLINE, &ignored) == SD_OK)
      sd_wakeup_take(reader->wakeup);
  struct pollfd events[] = {
      [CHANNEL] = {sd_channel_fd(reader->channel), POLLIN}, [WAKEUP] = {reader->wakeup.fd, POLLIN}};
  while (!reader->stops) {
    sd_output_poll_set(&reader->output, events);
    if (poll(events, SD_COUNT(events), -1) <= 0) continue;
    if (events[WAKEUP].revents) {
      sd_wakeup_take(reader->wakeup);
      // A monitor may be holding the job until a read of a stream that is now closed.
      sd_output_poll_set(&reader->output, events);
      read_output(reader, events);
    }
    // What was printed before a request comes before it.
    if (events[0].revents || events[1].revents) read_output(reader, events);
    if (events[CHANNEL].revents) serve(reader);
  }
  if (reader->keeper) read_the_rest(reader);
  return NULL;
}

sd_reader sd_reader_of(sd_runner *runners, size_t runner_count) {
  sd_output_stream closed = {.from = -1, .job_end = -1};
  return (sd_reader){runners,
                     runner_count,
                     {{closed, closed}},
                     .wakeup = {-1},
                     .phase_lock = PTHREAD_MUTEX_INITIALIZER};
}

sd_status sd_reader_open(sd_reader *reader, const char *mark, bool reads_errors,
                         sd_spawn_options *job, sd_strings *environment, sd_error *err) {
  SD_TRY(sd_wakeup_open(&reader->wakeup, err));
  SD_TRY(
      sd_output_open(&reader->output, mark ? SD_STREAMS : reads_errors, reader->wakeup, job, err));
  if (mark) SD_TRY(sd_compile_mark(mark, &reader->pattern, err));
  reader->has_pattern = mark != NULL;
  // Python would otherwise keep its lines back, now that they go to a pipe.
  if (mark) sd_strings_add(environment, "PYTHONUNBUFFERED=1");
  SD_TRY(sd_channel_open(&reader->channel, err));
  sd_strings_add(environment, "%s", sd_channel_setting(reader->channel));
  SD_TRY(sd_thread_start(read_all, reader, &reader->thread, err));
  reader->has_thread = true;
  return SD_OK;
}

void sd_reader_begin(sd_reader *reader, const sd_job *job) {
  reader->keeper = sd_job_keeper(job);
  sd_wakeup_give(reader->wakeup);
}

char *sd_reader_phase(sd_reader *reader) {
  pthread_mutex_lock(&reader->phase_lock);
  char *phase = innermost_phase(reader) ? strdup(innermost_phase(reader)) : NULL;
  pthread_mutex_unlock(&reader->phase_lock);
  return phase;
}

void sd_reader_freeze_phases(sd_reader *reader) { reader->phases_frozen = true; }

bool sd_reader_stop(sd_reader *reader, sd_deadline deadline) {
  reader->stops = true;
  sd_wakeup_give(reader->wakeup);
  if (reader->has_thread) reader->has_thread = !sd_thread_join(reader->thread, deadline);
  return !reader->has_thread;
}

void sd_reader_close(sd_reader *reader) {
  if (reader->has_pattern) regfree(&reader->pattern);
  sd_output_close(&reader->output);
  sd_channel_close(reader->channel);
  sd_strings_free(&reader->phases);
  sd_close(&reader->wakeup.fd);
  *reader = sd_reader_of(reader->runners, reader->runner_count);
}
