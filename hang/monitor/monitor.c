// Watching a job that we may end.
#include <math.h>

#include "base/text.h"
#include "hang/explain/explain.h"
#include "hang/monitor/disturb.h"
#include "hang/monitor/notices.h"

static const double STACKS_PATIENCE_S = 5; // once the job is to be ended
static const double DISTURBANCE_INTERVAL_S = 0.003, SETTLING_S = 0.5, LEFTOVER_PAUSE_S = 0.1;
static const double HOLD_PAUSE_S = 0.02;

typedef struct monitor {
  sd_hang_options options;
  sd_watch *watch;
  const sd_job *job;
  sd_watcher watcher;
  sd_notices notices;
  sd_placement placement;
  sd_disturbance *turns;
  sd_deadline next_look;
  bool warned, leftovers_hung;
} monitor;

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  monitor *self = context;
  self->watch = self->notices.watch = watch;
  if (!self->options.disturb) return SD_OK;
  sd_disturb_plan plan = {.has_schedule = true, .seed = self->options.seed};
  SD_TRY(sd_disturbance_open(&plan, (sd_disturbance_options){0}, environment, &self->turns, err));
  self->options.disturbance = self->turns;
  self->placement = sd_placement_begin(self->options.seed);
  return SD_OK;
}

static void start(void *context, const sd_job *job) {
  monitor *self = context;
  if (self->options.disturb) sd_placement_spare_caller(&self->placement);
  self->job = job;
  self->watcher = (sd_watcher){sd_observer_of_job(job), &self->options, !self->options.keep};
  sd_observer_hurry(self->watcher.observer,
                    sd_deadline_in(self->options.timeout_s + STACKS_PATIENCE_S));
  sd_observer_ignore(self->watcher.observer, self->options.ignored_threads);
}

// Without a timeout, a hang that we cannot see would otherwise pass in silence for ever.
static void warn_if_blind(monitor *self) {
  const sd_snapshot *snapshot = self->watcher.snapshot;
  if (self->warned || !snapshot->unseen.count || isfinite(self->options.timeout_s)) return;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      if (fmax(thread->same_s, thread->burning_s) < self->options.stall_s) return;
    }
  }
  SD_AUTO_BUFFER warning = {0};
  sd_buffer_printf(&warning, "shakedown: ");
  sd_append_printable(&warning, sd_bytes_of(snapshot->unseen.items[0]), true);
  sd_buffer_printf(&warning, "\n  Set --timeout to bound what cannot be judged\n");
  sd_watch_say(self->watch, sd_buffer_text(&warning));
  self->warned = true;
}

static bool all_at_rest(const sd_graph *graph) {
  for (const sd_hang_node *node = graph->nodes; node < graph->nodes + graph->thread_count; node++)
    if (node->wakes & ~(unsigned)SD_WAKE_UNASKED || node->thread->still_s < SETTLING_S)
      return false;
  return true;
}

// Processes that outlive the command are waited for only while they may still do something.
static sd_tick look_at_leftovers(monitor *self) {
  sd_watcher_tick(&self->watcher);
  bool any_left = self->watcher.snapshot->processes.count > 0;
  if (!any_left || !all_at_rest(&self->watcher.diagnosis.graph))
    return (sd_tick){sd_deadline_in(LEFTOVER_PAUSE_S)};
  sd_watcher_look_last(&self->watcher);
  // Idle workers that were never dismissed are untidy, but no hang of the job's.
  SD_EACH(cause, &self->watcher.diagnosis.causes)
    self->leftovers_hung |= cause->kind == SD_LOCK_CYCLE && cause->certainty == SD_PROVEN;
  return (sd_tick){SD_NO_DEADLINE, .ends_job = true};
}

static sd_tick tick(void *context) {
  monitor *self = context;
  // A thread that is held for its turn would pass for one in a timed wait of the job's own.
  if (self->options.disturbance && sd_disturbance_is_holding(self->options.disturbance))
    return (sd_tick){sd_deadline_in(HOLD_PAUSE_S)};
  if (sd_job_has_exited(self->job)) return look_at_leftovers(self);
  if (sd_deadline_passed(self->next_look)) {
    if (sd_watcher_tick(&self->watcher)) return (sd_tick){SD_NO_DEADLINE, .ends_job = true};
    sd_notices_update(&self->notices, &self->watcher);
    warn_if_blind(self);
    self->next_look = sd_deadline_in(self->watcher.pause_s);
  }
  if (!self->options.disturb) return (sd_tick){self->next_look};
  sd_placement_change(&self->placement, self->watcher.snapshot);
  return (sd_tick){sd_deadline_min(self->next_look, sd_deadline_in(DISTURBANCE_INTERVAL_S))};
}

static bool is_hung(const monitor *self, sd_ending ending) {
  return self->leftovers_hung || ending == SD_ENDING_VERDICT || ending == SD_ENDING_TIMEOUT;
}

static void last_look(void *context, sd_ending ending, sd_deadline deadline) {
  monitor *self = context;
  sd_observer_hurry(self->watcher.observer,
                    sd_deadline_min(deadline, sd_deadline_in(STACKS_PATIENCE_S)));
  if (ending == SD_ENDING_TIMEOUT) sd_watcher_look_last(&self->watcher);
  if (is_hung(self, ending)) sd_watcher_complete_stacks(&self->watcher, false);
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  monitor *self = context;
  bool hung = is_hung(self, ending);
  if (self->turns && !sd_disturbance_was_loaded(self->turns))
    sd_strings_add(&report->notes,
                   "the command is static or setuid, so its threads were only moved "
                   "between CPUs and priorities");
  size_t first = report->findings.count;
  if (self->options.callers_limit_s)
    self->watcher.diagnosis.graph.elapsed_s = *self->options.callers_limit_s;
  if (hung) sd_explain_causes(&self->watcher.diagnosis, SD_LEVEL_ERROR, report);
  for (size_t i = first; i < report->findings.count; i++)
    report->findings.items[i]->phase = sd_watch_phase(self->watch);
  if (hung && report->findings.count == first)
    sd_strings_add(&report->unseen, "the command ran out of time, and none of its processes can be "
                                    "seen\n  Mount /proc without hidepid");
  sd_watcher_finish(&self->watcher, hung, report);
}

static void free_monitor(void *context) {
  monitor *self = context;
  sd_watcher_free(&self->watcher);
  sd_notices_free(&self->notices);
  sd_disturbance_free(self->turns);
  free(context);
}

sd_monitor sd_hang_monitor(const sd_hang_options *options) {
  static const sd_monitor_ops ops = {
      "hangs",          .prepare = prepare,  .start = start, .tick = tick, .last_look = last_look,
      .finish = finish, .free = free_monitor};
  monitor *self = sd_alloc(1, sizeof *self);
  self->options = *options;
  return (sd_monitor){&ops, self};
}
