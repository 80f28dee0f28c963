#include "hang/monitor/watcher.h"

#include <math.h>
#include <time.h>

#include "hang/explain/explain.h"
#include "hang/snapshot/saved.h"

static const double PAUSE_MIN_S = 0.01, PAUSE_S = 0.2, PAUSE_MAX_S = 1, SETTLING_PAUSE_S = 0.155;
static const double CPU_SHARE = 0.007; // of one core, for a tree too large to watch at full rate
static const double AFTER_DEADLINE_MIN_S = 1;
enum { ALL_STACKS_MAX = 48 }; // processes

void sd_watcher_free(sd_watcher *watcher) {
  sd_diagnosis_free(&watcher->diagnosis);
  sd_episodes_free(&watcher->episodes);
  sd_observer_free(watcher->observer);
}

static void judge_again(sd_watcher *watcher, sd_assumption assumption) {
  sd_diagnosis_free(&watcher->diagnosis);
  watcher->diagnosis = sd_diagnosis_begin(watcher->snapshot, watcher->options->stall_s);
  sd_diagnose(&watcher->diagnosis, assumption);
}

static void look(sd_watcher *watcher, sd_look depth) {
  watcher->snapshot = sd_observer_look(watcher->observer, depth);
  sd_observer_look_at_devices(watcher->observer, watcher->options->stall_s);
  judge_again(watcher, SD_ASSUME_NO_OUTSIDER);
}

static sd_patience patience_of(const sd_watcher *watcher) {
  const sd_hang_options *options = watcher->options;
  return (sd_patience){options->stall_s, options->grace_s, watcher->ends_job || options->keep};
}

static double time_left(const sd_watcher *watcher, const sd_cause *cause) {
  sd_patience patience = patience_of(watcher);
  double left_s = sd_cause_time_left(cause, &patience);
  if (!cause->supervisor || !patience.ends_job || watcher->deadline_seen_s == 0) return left_s;
  double since_deadline_s = watcher->snapshot->watched_s - watcher->deadline_seen_s;
  return fmax(left_s, fmax(patience.grace_s, AFTER_DEADLINE_MIN_S) - since_deadline_s);
}

static const sd_cause *first_due(const sd_watcher *watcher) {
  SD_EACH(cause, &watcher->diagnosis.causes) {
    if (time_left(watcher, cause) <= 0) return cause;
  }
  return NULL;
}

static void list_members(const sd_watcher *watcher, sd_pids *pids, sd_pids *tids) {
  SD_EACH(cause, &watcher->diagnosis.causes)
    sd_cause_members(&watcher->diagnosis, cause, pids, tids);
}

// Stacks can change what a wait is taken for, and so who is involved.
static void read_stacks(sd_watcher *watcher, sd_assumption assumption) {
  for (int round = 0; round < 3; round++) {
    SD_AUTO_PIDS pids = {0};
    SD_AUTO_PIDS tids = {0};
    list_members(watcher, &pids, &tids);
    if (!sd_observer_read_stacks(watcher->observer, &pids)) return;
    judge_again(watcher, assumption);
  }
}

static bool has_hidden_alarm(sd_watcher *watcher) {
  SD_AUTO_PIDS pids = {0};
  SD_AUTO_PIDS tids = {0};
  list_members(watcher, &pids, &tids);
  // An ancestor that catches SIGALRM may have set a deadline for the child.
  SD_EACH(cause, &watcher->diagnosis.causes) {
    if (cause->supervisor && cause->supervisor->process->has_timer)
      *SD_PUSH(&pids) = cause->supervisor->process->pid;
  }
  return sd_observer_find_alarms(watcher->observer, &pids);
}

static bool confirm(sd_watcher *watcher) {
  look(watcher, SD_LOOK_THOROUGH);
  if (!first_due(watcher)) return false;
  read_stacks(watcher, SD_ASSUME_NO_OUTSIDER);
  const sd_cause *cause = first_due(watcher);
  if (!cause) return false;
  sd_hang_kind kind = cause->kind;
  sd_thread key = *cause->key.node->thread;
  look(watcher, SD_LOOK_THOROUGH);
  cause = first_due(watcher);
  return cause && cause->kind == kind && cause->key.node->thread->tid == key.tid &&
         cause->key.node->thread->wait.target == key.wait.target &&
         !(watcher->ends_job && has_hidden_alarm(watcher));
}

static double cpu_seconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static bool is_settling(const sd_snapshot *snapshot) {
  bool any_ran = false;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      if (thread->activity != SD_BLOCKED || thread->wait.timed || thread->wakeups >= 2)
        return false;
      any_ran |= thread->still_s == 0;
    }
  }
  return any_ran;
}

// Looks come faster at first, when short-lived processes set the scene.
static void plan_pause(sd_watcher *watcher, double cost_s) {
  double usual_s = fmin(fmax(watcher->snapshot->watched_s / 3, PAUSE_MIN_S), PAUSE_S);
  double affordable_s = watcher->snapshot->watched_s < 1 ? cost_s * 10 : cost_s / CPU_SHARE;
  watcher->pause_s = fmin(fmax(usual_s, affordable_s), PAUSE_MAX_S);
  // A tree that has just come to rest is worth a second look soon, however large it is.
  if (is_settling(watcher->snapshot))
    watcher->pause_s = fmin(watcher->pause_s, fmax(SETTLING_PAUSE_S, cost_s));
  SD_EACH(cause, &watcher->diagnosis.causes) {
    double left_s = time_left(watcher, cause);
    if (left_s > 0) watcher->pause_s = fmin(watcher->pause_s, left_s + PAUSE_MIN_S);
  }
}

// The grace time starts afresh after a deadline, at which the ancestor is busy ending its child.
static void note_deadlines(sd_watcher *watcher) {
  double soonest_s = fmin(watcher->options->stall_s, watcher->options->grace_s);
  SD_EACH(cause, &watcher->diagnosis.causes) {
    if (cause->has_deadline && cause->quiet_s >= soonest_s)
      watcher->deadline_seen_s = watcher->snapshot->watched_s;
  }
}

static void open_episode(sd_watcher *watcher, sd_assumption assumption) {
  double stall_s = watcher->options->stall_s;
  if (!sd_new_episode(&watcher->episodes, &watcher->diagnosis, stall_s)) return;
  if (assumption == SD_ASSUME_NO_OUTSIDER) look(watcher, SD_LOOK_THOROUGH);
  read_stacks(watcher, assumption);
  const sd_cause *cause = sd_new_episode(&watcher->episodes, &watcher->diagnosis, stall_s);
  if (cause)
    watcher->new_episode = sd_episodes_open(&watcher->episodes, &watcher->diagnosis, cause);
}

static void track_episodes(sd_watcher *watcher) {
  double now_s = watcher->snapshot->watched_s, stall_s = watcher->options->stall_s;
  sd_episodes_update(&watcher->episodes, watcher->snapshot);
  if (watcher->diagnosis.causes.count) {
    if (patience_of(watcher).ends_job) open_episode(watcher, SD_ASSUME_NO_OUTSIDER);
  } else if (now_s >= fmax(stall_s, watcher->next_stall_check_s)) {
    watcher->next_stall_check_s = now_s + stall_s / 8;
    sd_diagnose(&watcher->diagnosis, SD_ASSUME_NO_TIMEOUT);
    open_episode(watcher, SD_ASSUME_NO_TIMEOUT);
    sd_diagnose(&watcher->diagnosis, SD_ASSUME_NO_OUTSIDER);
  }
}

bool sd_watcher_tick(sd_watcher *watcher) {
  double start_s = cpu_seconds();
  watcher->new_episode = NULL;
  look(watcher, SD_LOOK_ROUTINE);
  note_deadlines(watcher);
  plan_pause(watcher, cpu_seconds() - start_s);
  if (first_due(watcher) && watcher->snapshot->watched_s >= watcher->next_confirmation_s) {
    if (confirm(watcher)) return true;
    watcher->next_confirmation_s = watcher->snapshot->watched_s + PAUSE_S;
  }
  track_episodes(watcher);
  return false;
}

static void list_everyone(const sd_snapshot *snapshot, sd_pids *pids, sd_pids *tids) {
  SD_EACH(process, &snapshot->processes) {
    if (pids->count == ALL_STACKS_MAX) return;
    *SD_PUSH(pids) = process->pid;
    SD_EACH(thread, &process->threads) {
      if (thread->activity != SD_BLOCKED) *SD_PUSH(tids) = thread->tid;
    }
  }
}

// A periodic thread that is sampled while it runs would count as progress.
static bool has_periodic_thread_awake(const sd_snapshot *snapshot) {
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      bool is_awake = thread->activity == SD_RUNNING && thread->wakeups >= 2;
      bool has_first_ticked = thread->wait.timed && thread->wakeups == 1 && thread->still_s == 0;
      if ((is_awake || has_first_ticked) && process->burning_s == 0) return true;
    }
  }
  return false;
}

void sd_watcher_inspect(sd_watcher *watcher, sd_assumption assumption) {
  enum { RETRIES_MAX = 4 };
  const double retry_pause_s = 0.03;
  watcher->snapshot = sd_observer_look(watcher->observer, SD_LOOK_LAST);
  sd_observer_look_at_devices(watcher->observer, watcher->options->stall_s);
  for (int retry = 0; retry < RETRIES_MAX && has_periodic_thread_awake(watcher->snapshot);
       retry++) {
    sd_sleep_until(sd_deadline_in(retry_pause_s));
    watcher->snapshot = sd_observer_look(watcher->observer, SD_LOOK_LAST);
  }
  bool time_is_up = assumption == SD_ASSUME_TIME_IS_UP;
  if (time_is_up) {
    SD_AUTO_PIDS pids = {0};
    SD_AUTO_PIDS tids = {0};
    list_everyone(watcher->snapshot, &pids, &tids);
    sd_observer_read_stacks(watcher->observer, &pids);
  }
  sd_observer_trace_pollers(watcher->observer, time_is_up);
  judge_again(watcher, assumption);
  read_stacks(watcher, assumption);
}

void sd_watcher_look_last(sd_watcher *watcher) {
  sd_watcher_inspect(watcher, SD_ASSUME_TIME_IS_UP);
}

void sd_watcher_complete_stacks(sd_watcher *watcher, bool of_all) {
  SD_AUTO_PIDS pids = {0};
  SD_AUTO_PIDS tids = {0};
  if (of_all) list_everyone(watcher->snapshot, &pids, &tids);
  else list_members(watcher, &pids, &tids);
  sd_observer_finish_stacks(watcher->observer, &tids, watcher->ends_job);
}

void sd_report_blind_spots(const sd_snapshot *snapshot, bool matters, sd_report *report) {
  sd_strings_add_all(matters ? &report->unseen : &report->notes,
                     sd_strings_argv(&snapshot->unseen));
  sd_strings_add_all(&report->notes, sd_strings_argv(&snapshot->notes));
}

static void save_snapshot(const sd_snapshot *snapshot, const char *path, sd_report *report) {
  SD_AUTO(json_t) *json = sd_snapshot_to_json(snapshot);
  sd_error err;
  // The path was checked at the start, and the diagnosis is worth more than the snapshot.
  if (sd_json_save(path, json, &err) != SD_OK) sd_strings_add(&report->unseen, "%s", err.message);
}

void sd_watcher_finish(sd_watcher *watcher, bool still_running, sd_report *report) {
  const sd_snapshot *snapshot = watcher->snapshot;
  const char *path = watcher->options->snapshot_path;
  sd_episodes_report(&watcher->episodes, !still_running, report);
  if (watcher->observer)
    sd_strings_add_all(&report->unseen, sd_strings_argv(sd_observer_invisible(watcher->observer)));
  if (snapshot) sd_report_blind_spots(snapshot, still_running, report);
  if (path && still_running && snapshot && sd_find_process(snapshot, snapshot->root))
    save_snapshot(snapshot, path, report);
  else if (path)
    sd_strings_add(&report->notes, "no snapshot was saved, since the program ended by itself");
}
