// Watching a job that is started under the shim.
#include <math.h>

#include "leak/census/hold.h"
#include "leak/conclude.h"
#include "leak/leak.h"
#include "leak/monitor/sampler.h"
#include "process/tree.h"

typedef struct monitor {
  const sd_leak_options *options;
  sd_watch *watch;
  const sd_job *job;
  sd_sampler sampler;
  bool is_over; // what follows is the job's cleaning up
} monitor;

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  monitor *self = context;
  self->watch = watch;
  SD_TRY(sd_sampler_open(&self->sampler, true, err));
  if (self->options->accepts_uncounted_cuda) sd_census_accept_uncounted_cuda(self->sampler.census);
  sd_strings_add_all(environment, sd_census_environment(self->sampler.census));
  for (size_t i = 0; i < SD_STREAMS; i++)
    sd_hold_on_pipe(self->sampler.census, sd_watch_output_pipe(watch, i));
  return SD_OK;
}

static void start(void *context, const sd_job *job) {
  monitor *self = context;
  self->job = job;
  sd_census_watch_job(self->sampler.census, job);
}

static bool has_living_process(const sd_job *job) {
  SD_AUTO_PIDS orphans = {0};
  sd_proc_children(sd_job_keeper(job), &orphans);
  SD_EACH(pid, &orphans) {
    if (sd_is_alive(*pid)) return true;
  }
  return false;
}

// A worker that outlives the command may go on with the trials.
static bool is_running(const monitor *self) {
  return !self->is_over && (!sd_job_has_exited(self->job) || has_living_process(self->job));
}

static sd_tick tick(void *context) {
  monitor *self = context;
  if (self->is_over) return (sd_tick){SD_NO_DEADLINE};
  SD_AUTO_FREE char *phase = sd_watch_phase(self->watch);
  sd_sampler_set_phase(&self->sampler, phase);
  // Samples of idle leftovers would push all that the command did into the first half of the run.
  return (sd_tick){sd_sampler_tick(&self->sampler, !sd_job_has_exited(self->job))};
}

// The shim cannot tell a mark from another line, so it is told how many lines to let pass.
static void plan_next_hold(sd_sampler *sampler, bool saw_mark) {
  sd_census *census = sampler->census;
  double lines_each = (double)sd_hold_lines_printed(census) / fmax((double)sampler->trials, 1);
  uint64_t lines = (uint64_t)(lines_each * (double)(sd_sampler_trials_until_due(sampler) - 1));
  // A program that chatters between its marks would be held at every line.
  if (!saw_mark && sd_sampler_is_over_budget(sampler))
    sd_hold_after(census, UINT32_MAX, sd_deadline_in(0.02));
  else sd_hold_after(census, lines, sd_deadline_in(0.1));
}

static void before_read(void *context) { sd_hold_begin_read(((monitor *)context)->sampler.census); }

static void mark(void *context, const sd_news *news) {
  monitor *self = context;
  sd_sampler *sampler = &self->sampler;
  sd_sampler_set_phase(sampler, news->phase);
  sd_sampler_add_marks(sampler, news->marks, news->marks && is_running(self));
  if (news->phase_changes) sd_sampler_leave_phase(sampler, is_running(self));
  if (news->by_request) return;
  bool saw_line = false;
  for (size_t i = 0; i < SD_STREAMS; i++)
    saw_line |= memchr(news->output[i].data, '\n', news->output[i].size) != NULL;
  if (saw_line) plan_next_hold(sampler, news->marks > 0);
  sd_hold_end_read(sampler->census);
  // Waking for each line of a very fast program would slow its every write.
  if (news->marks && sd_sampler_trials_until_due(sampler) > 200)
    sd_sleep_until(sd_deadline_in(200e-6));
}

static void last_look(void *context, sd_ending ending, sd_deadline deadline) {
  ((monitor *)context)->is_over = true;
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  monitor *self = context;
  if (self->options->mark || self->sampler.trials)
    sd_census_end_marks(self->sampler.census, self->sampler.trials);
  // The watch says this only later, and a saved history must give the same verdict.
  if (ending == SD_ENDING_TIMEOUT && self->options->history_path &&
      sd_report_verdict(report) != SD_VERDICT_FINDINGS)
    sd_set_text(&report->failure, "the command was still running at --timeout");
  sd_leak_conclude(self->sampler.census, &self->options->rules, self->options->history_path,
                   report);
}

static void give_up(void *context) {
  sd_census *census = ((monitor *)context)->sampler.census;
  sd_hold_after(census, UINT32_MAX, SD_NO_DEADLINE);
  sd_hold_end_read(census);
}

static void free_monitor(void *context) {
  sd_sampler_close(&((monitor *)context)->sampler);
  free(context);
}

sd_monitor sd_leak_monitor(const sd_leak_options *options) {
  static const sd_monitor_ops ops = {"growth", prepare,   start,  tick,    before_read,
                                     mark,     last_look, finish, give_up, free_monitor};
  monitor *self = sd_alloc(1, sizeof *self);
  self->options = options;
  return (sd_monitor){&ops, self};
}
