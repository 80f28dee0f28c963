#include <errno.h>
#include <math.h>

#include "leak/census/hold.h"
#include "leak/leak.h"
#include "leak/watch/pace.h"
#include "process/interrupt.h"
#include "watch/marks.h"
#include "watch/relay.h"

static const double tending_interval_s = 0.05;
// For what helpers such as tee still print once the command has ended.
static const double last_output_s = 0.1;

typedef struct watch {
  sd_census *census;
  bool has_pattern;
  regex_t pattern;
  sd_mark_reader readers[SD_RELAY_STREAMS];
  uint64_t trials;
  sd_pace pace;
  int64_t start_ns;
  sd_deadline end;
  double sampling_s; // spent on samples at marks
} watch;

static void watch_free(watch *self) {
  if (self->has_pattern) regfree(&self->pattern);
  sd_census_close(self->census);
}

static sd_status watch_open(watch *self, bool preload, const sd_leak_options *options,
                            sd_error *err) {
  if (options->mark && regcomp(&self->pattern, options->mark, REG_EXTENDED | REG_NOSUB) != 0)
    return sd_fail(err, SD_INVALID, "'%s' is not an extended regular expression", options->mark);
  self->has_pattern = options->mark != NULL;
  self->start_ns = sd_now_ns();
  self->end = sd_deadline_in(options->duration_s);
  sd_pace_after_sample(&self->pace, 0, 0);
  return sd_census_open(preload, &self->census, err);
}

static bool is_over_budget(const watch *self) {
  return sd_pace_is_over_budget(fmax(sd_hold_seconds_waited(self->census), self->sampling_s),
                                sd_seconds_since(self->start_ns));
}

static void sample(watch *self, bool at_mark) {
  int64_t began_ns = sd_now_ns();
  (at_mark ? sd_census_sample : sd_census_sample_by_time)(self->census, self->trials);
  double took_s = sd_seconds_since(began_ns);
  if (at_mark) {
    self->sampling_s += took_s;
    sd_pace_after_mark_sample(&self->pace, self->trials, is_over_budget(self));
  }
  sd_pace_after_sample(&self->pace, sd_seconds_since(self->start_ns), took_s);
}

static uint64_t trials_until_due(const watch *self) {
  return self->pace.due_trial > self->trials ? self->pace.due_trial - self->trials : 1;
}

// The shim cannot tell a mark from another line, so it is told how many lines to let pass.
static void plan_next_hold(watch *self, bool saw_mark) {
  double lines_each = (double)sd_hold_lines_printed(self->census) / fmax((double)self->trials, 1);
  uint64_t lines = (uint64_t)(lines_each * (double)(trials_until_due(self) - 1));
  // A program that chatters between its marks would be held at every line.
  if (!saw_mark && is_over_budget(self))
    sd_hold_after(self->census, UINT32_MAX, sd_deadline_in(0.02));
  else sd_hold_after(self->census, lines, sd_deadline_in(0.1));
}

static bool count_marks(watch *self, size_t stream, sd_bytes text, bool alive) {
  uint64_t marks = sd_count_marks(&self->readers[stream], &self->pattern, text);
  self->trials += marks;
  if (marks && alive && self->trials >= self->pace.due_trial) sample(self, true);
  return marks > 0;
}

static void read_output(watch *self, sd_relay *relay, sd_job *job) {
  bool saw_line = false, saw_mark = false;
  sd_hold_begin_read(self->census);
  for (size_t stream = 0; stream < relay->count; stream++) {
    sd_bytes text = sd_relay_read(relay, stream);
    saw_line |= memchr(text.data, '\n', text.size) != NULL;
    sd_relay_pass_on(relay, stream, text);
    saw_mark |= count_marks(self, stream, text, !sd_job_exited(job));
  }
  if (saw_line) plan_next_hold(self, saw_mark);
  sd_hold_end_read(self->census);
  // Waking for each line of a very fast program would slow its every write.
  if (saw_mark && trials_until_due(self) > 200) sd_sleep_until(sd_deadline_in(200e-6));
}

static int wait_ms(const watch *self) {
  sd_deadline due = sd_deadline_after(self->start_ns, self->pace.due_seconds);
  return sd_deadline_poll_ms(
      sd_deadline_min(sd_deadline_min(due, self->end), sd_deadline_in(tending_interval_s)));
}

static bool is_due_by_time(const watch *self) {
  return sd_seconds_since(self->start_ns) >= self->pace.due_seconds;
}

static void follow_job(watch *self, sd_relay *relay, sd_job *job) {
  struct pollfd events[SD_RELAY_STREAMS + 1];
  while (!sd_job_exited(job) && !sd_deadline_passed(self->end)) {
    if (is_due_by_time(self)) sample(self, false);
    sd_census_tend(self->census);
    sd_relay_poll_set(relay, events);
    events[SD_RELAY_STREAMS] = (struct pollfd){.fd = sd_job_fd(job), .events = POLLIN};
    if (poll(events, SD_COUNT(events), wait_ms(self)) > 0) read_output(self, relay, job);
  }
}

static void drain(watch *self, sd_relay *relay, sd_job *job) {
  struct pollfd events[SD_RELAY_STREAMS];
  sd_deadline end = sd_deadline_in(last_output_s);
  while (sd_job_exited(job) && sd_relay_poll_set(relay, events) && !sd_deadline_passed(end))
    if (poll(events, SD_COUNT(events), sd_deadline_poll_ms(end)) > 0) read_output(self, relay, job);
  sd_job_end(job);
  read_output(self, relay, job);
}

sd_status sd_leak_watch_command(const char *const *argv, const sd_leak_options *options,
                                sd_report *report, sd_error *err) {
  SD_CLEANUP(watch_free) watch self = {0};
  SD_TRY(watch_open(&self, true, options, err));
  SD_AUTO_STRINGS environment = {0};
  sd_strings_add_all(&environment, sd_census_environment(self.census));
  // Python has a buffer of its own, which the shim cannot flush.
  if (self.has_pattern) sd_strings_add(&environment, "PYTHONUNBUFFERED=1");
  sd_spawn_options command = {.argv = argv, .env = sd_strings_argv(&environment)};
  SD_CLEANUP(sd_relay_close) sd_relay relay = {0};
  if (self.has_pattern) SD_TRY(sd_relay_open(&relay, true, &command, err));
  for (size_t i = 0; i < relay.count; i++) sd_hold_on_pipe(self.census, relay.streams[i].from);
  SD_AUTO(sd_job) *job = NULL;
  SD_TRY(sd_job_start(&command, &job, err));
  sd_relay_started(&relay);
  sd_job_forward_signals(job);
  sd_census_watch_job(self.census, job);

  follow_job(&self, &relay, job);
  if (sd_job_exited(job)) sd_report_set_exit(report, sd_job_wait_status(job));
  else sd_strings_add(&report->notes, "the command was ended when --duration was over");
  drain(&self, &relay, job);
  if (self.has_pattern) sd_census_end_marks(self.census, self.trials);
  sd_census_judge(self.census, &options->rules, report);
  return SD_OK;
}

static bool still_runs(const sd_proc_stat *first) {
  sd_proc_stat now;
  return sd_proc_read_stat(first->pid, &now) && now.start_ticks == first->start_ticks &&
         (now.state != 'Z' || now.thread_count > 1);
}

static void follow_pid(watch *self, const sd_proc_stat *root) {
  struct pollfd events[] = {{.fd = self->has_pattern ? STDIN_FILENO : -1, .events = POLLIN},
                            {.fd = sd_interrupt_fd(), .events = POLLIN}};
  while (still_runs(root) && !sd_interrupted() && !sd_deadline_passed(self->end)) {
    if (is_due_by_time(self)) sample(self, false);
    if (poll(events, SD_COUNT(events), wait_ms(self)) <= 0 || !events[0].revents) continue;
    uint8_t text[65536];
    ssize_t size = read(STDIN_FILENO, text, sizeof text);
    if (size > 0) count_marks(self, 0, (sd_bytes){text, (size_t)size}, still_runs(root));
    else if (size == 0 || (errno != EINTR && errno != EAGAIN)) events[0].fd = -1;
  }
}

sd_status sd_leak_watch_pid(pid_t pid, const sd_leak_options *options, sd_report *report,
                            sd_error *err) {
  sd_proc_stat root;
  if (!sd_proc_read_stat(pid, &root) || !still_runs(&root))
    return sd_fail(err, SD_NOT_FOUND, "there is no running process %d\n  Check the number with ps",
                   pid);
  SD_CLEANUP(watch_free) watch self = {0};
  SD_TRY(watch_open(&self, false, options, err));
  sd_interrupt_catch();
  sd_census_watch(self.census, pid);
  follow_pid(&self, &root);
  if (self.trials) sd_census_end_marks(self.census, self.trials);
  else if (self.has_pattern)
    sd_strings_add(&report->notes, "with --pid the marks are read from our standard input; none "
                                   "came, so growth is given for each second");
  sd_census_judge(self.census, &options->rules, report);
  return SD_OK;
}
