// Watching a command that we start, and may end.
#include <math.h>

#include "base/text.h"
#include "hang/explain/explain.h"
#include "hang/watch/disturb.h"
#include "hang/watch/watcher.h"
#include "process/interrupt.h"

static const double DISTURBANCE_INTERVAL_S = 0.003, SETTLING_S = 0.5;

typedef struct run {
  sd_job *job;
  sd_watcher *watcher;
  sd_disturbance disturbance;
  sd_deadline timeout;
  bool warned;
} run;

// Says whether the command has ended.
static bool pause_until_look(run *r) {
  sd_deadline next = sd_deadline_min(r->timeout, sd_deadline_in(r->watcher->pause_s));
  while (r->watcher->options->disturb && r->watcher->snapshot && !sd_deadline_passed(next)) {
    sd_disturb(&r->disturbance, r->watcher->snapshot);
    if (sd_job_wait(r->job, sd_deadline_in(DISTURBANCE_INTERVAL_S))) return true;
  }
  return sd_job_wait(r->job, next);
}

// Without a timeout, a hang that we cannot see would otherwise pass in silence for ever.
static void warn_if_blind(run *r) {
  const sd_snapshot *snapshot = r->watcher->snapshot;
  if (r->warned || !snapshot->unseen.count || !sd_deadline_is_none(r->timeout)) return;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      if (fmax(thread->same_s, thread->burning_s) < r->watcher->options->stall_s) return;
    }
  }
  sd_error warning;
  sd_error_set(&warning, SD_DENIED, "%s\n  Set --timeout to bound what cannot be judged",
               snapshot->unseen.items[0]);
  sd_print_error("shakedown hang", &warning);
  r->warned = true;
}

// Says whether the command hung or ran out of time, which leaves a diagnosis.
static bool watch(run *r) {
  while (!pause_until_look(r)) {
    if (sd_deadline_passed(r->timeout)) {
      sd_watcher_last_word(r->watcher);
      return !sd_job_exited(r->job);
    }
    if (sd_watcher_tick(r->watcher)) return true;
    warn_if_blind(r);
  }
  return false;
}

static bool all_at_rest(const sd_graph *graph) {
  for (const sd_node *node = graph->nodes; node < graph->nodes + graph->thread_count; node++)
    if (node->hope & ~(unsigned)SD_HOPE_UNASKED || node->thread->still_s < SETTLING_S) return false;
  return true;
}

static size_t count_members(sd_job *job) {
  SD_AUTO_PIDS members = {0};
  sd_job_exited(job);
  sd_job_members(job, &members);
  return members.count;
}

// Processes that outlive the command get the stall time to finish. Says whether they hung.
static bool watch_leftovers(run *r) {
  sd_deadline end = sd_deadline_min(r->timeout, sd_deadline_in(r->watcher->options->stall_s));
  double pause_s = 0.005;
  while (count_members(r->job) && !sd_deadline_passed(end) && !sd_interrupted()) {
    sd_sleep_until(sd_deadline_in(pause_s));
    pause_s = fmin(pause_s * 2, 0.1);
    sd_watcher_tick(r->watcher);
    if (!all_at_rest(&r->watcher->diagnosis.graph)) continue;
    sd_watcher_last_word(r->watcher);
    // Idle workers that were never dismissed are untidy, but no hang of the job's.
    SD_EACH(cause, &r->watcher->diagnosis.causes) {
      if (cause->kind == SD_LOCK_CYCLE && cause->certainty == SD_PROVEN) return true;
    }
    break;
  }
  return false;
}

static void keep(sd_job *job, sd_report *report) {
  SD_AUTO_PIDS members = {0};
  SD_AUTO_BUFFER pids = {0};
  sd_job_members(job, &members);
  SD_EACH(member, &members) sd_buffer_printf(&pids, " %d", *member);
  sd_job_leave_running(job);
  if (members.count == 0) return;
  pid_t culprit =
      report->findings.count ? report->findings.items[0]->culprit_pid : members.items[0];
  sd_strings_add(&report->notes,
                 "the job was left running\n  Debug it: gdb -p %d\n  End it: kill -KILL%s", culprit,
                 sd_buffer_text(&pids));
}

static void end(sd_job *job, bool hung, sd_report *report) {
  size_t left = hung ? 0 : count_members(job);
  if (left)
    sd_strings_add(&report->notes,
                   "%zu process%s outlived the command and had to be ended; --keep leaves such "
                   "processes running",
                   left, left == 1 ? "" : "es");
  if (!sd_job_end(job))
    sd_strings_add(&report->notes, "some processes outlasted SIGKILL: they are asleep in a driver");
}

// Signals are held back until they can be passed on: the command may be running well before then.
static sd_status start(const char *const *argv, const sd_hang_options *options,
                       sd_disturbance *disturbance, sd_job **job, sd_error *err) {
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  sd_spawn_options spawn = {.argv = argv};
  sd_status status = options->disturb
                         ? sd_start_disturbed(&spawn, options->seed, disturbance, job, err)
                         : sd_job_start(&spawn, job, err);
  if (status == SD_OK) sd_job_forward_signals(*job);
  sigprocmask(SIG_SETMASK, &before, NULL);
  return status;
}

sd_status sd_hang_watch_command(const char *const *argv, const sd_hang_options *options,
                                sd_report *report, sd_error *err) {
  SD_AUTO(sd_job) *job = NULL;
  run r = {.timeout = sd_deadline_in(options->timeout_s)};
  SD_TRY(start(argv, options, &r.disturbance, &job, err));
  SD_AUTO_WATCHER watcher = {sd_observer_of_job(job), options, .ends_job = !options->keep};
  r.job = job;
  r.watcher = &watcher;

  bool hung = watch(&r);
  if (!hung) sd_report_set_exit(report, sd_job_wait_status(job));
  hung = hung || watch_leftovers(&r);
  if (hung) {
    sd_watcher_complete_stacks(&watcher, false);
    sd_explain_causes(&watcher.diagnosis, SD_LEVEL_ERROR, report);
  }
  if (hung && report->findings.count == 0)
    sd_strings_add(&report->unseen, "the command ran out of time, and none of its processes can be "
                                    "seen\n  Mount /proc without hidepid");
  sd_watcher_finish(&watcher, hung, report);
  if (options->keep) keep(job, report);
  else end(job, hung, report);
  return SD_OK;
}
