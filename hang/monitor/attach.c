// Diagnosing what we did not start and never end: a running tree, or a saved snapshot.
#include <errno.h>
#include <math.h>

#include "hang/explain/explain.h"
#include "hang/monitor/watcher.h"
#include "hang/snapshot/saved.h"
#include "process/interrupt.h"

// Enough to see a wait settle, and to follow it out of the tree.
static const double WINDOW_MIN_S = 1;

static sd_status check_pid(pid_t pid, sd_error *err) {
  SD_AUTO_BUFFER status = {0};
  const char *process =
      sd_proc_read(pid, "status", &status) ? strstr(sd_buffer_text(&status), "\nTgid:") : NULL;
  if (!process && kill(pid, 0) != 0 && errno == EPERM)
    return sd_fail(err, SD_DENIED, "pid %d is hidden from us\n  Run as its user, or as root", pid);
  if (!process)
    return sd_fail(err, SD_NOT_FOUND, "no process has pid %d\n  List processes with: ps -e", pid);
  long leader = strtol(process + strlen("\nTgid:"), NULL, 10);
  if (leader != pid)
    return sd_fail(err, SD_INVALID, "%d is a thread\n  Name its process: --pid %ld", pid, leader);
  if (pid == getpid())
    return sd_fail(err, SD_INVALID, "pid %d is shakedown itself\n  Name another", pid);
  return SD_OK;
}

static bool root_lives(const sd_watcher *watcher) {
  return sd_find_process(watcher->snapshot, watcher->snapshot->root);
}

// A cause that is not yet due keeps the watch going until `latest`. Says whether one was confirmed.
static bool watch(sd_watcher *watcher, sd_deadline end, sd_deadline latest) {
  while (!sd_watcher_tick(watcher)) {
    if (!root_lives(watcher) || sd_interrupted()) return false;
    if (sd_deadline_passed(watcher->diagnosis.causes.count ? latest : end)) return false;
    sd_sleep_until(sd_deadline_in(watcher->pause_s));
  }
  return true;
}

// Idle is not hung, and a tree that we only visit has no time to run out of.
static bool has_cause(const sd_diagnosis *diagnosis) {
  return diagnosis->causes.count && diagnosis->causes.items[0].kind != SD_TIMED_OUT;
}

static void note_chain(const sd_diagnosis *diagnosis, sd_report *report) {
  if (diagnosis->causes.count == 0) return;
  SD_AUTO(sd_finding) *idle =
      sd_explain_cause(diagnosis, diagnosis->causes.items, SD_LEVEL_WARNING);
  sd_strings_add_all(&report->notes, sd_strings_argv(&idle->chain));
}

sd_status sd_hang_watch_pid(pid_t pid, const sd_hang_options *options, sd_report *report,
                            sd_error *err) {
  SD_TRY(check_pid(pid, err));
  sd_interrupt_catch();
  SD_AUTO_WATCHER watcher = {sd_observer_of_pid(pid), options};
  bool timed = isfinite(options->timeout_s);
  double window_s = timed ? options->timeout_s : fmax(options->stall_s, WINDOW_MIN_S);
  bool hung = watch(&watcher, sd_deadline_in(window_s),
                    sd_deadline_in(timed ? window_s : 2 * window_s + 1));
  if (!hung && root_lives(&watcher)) sd_watcher_look_last(&watcher);
  if (!root_lives(&watcher)) {
    sd_strings_add(&report->notes, "pid %d has ended", pid);
  } else if (has_cause(&watcher.diagnosis)) {
    sd_watcher_complete_stacks(&watcher, false);
    bool may_be_idle =
        watcher.diagnosis.causes.items[0].chain.items[0].node->wakes & SD_WAKE_CLIENT;
    sd_explain_causes(&watcher.diagnosis,
                      hung || (timed && !may_be_idle) ? SD_LEVEL_ERROR : SD_LEVEL_WARNING, report);
  } else {
    note_chain(&watcher.diagnosis, report);
  }
  if (sd_interrupted() && !hung)
    sd_strings_add(&report->unseen, "interrupted before the watch was over");
  sd_set_text(&report->summary, "Watched pid %d for %.1f s.", pid, watcher.snapshot->watched_s);
  sd_watcher_finish(&watcher, root_lives(&watcher), report);
  return SD_OK;
}

sd_status sd_hang_describe_pid(pid_t pid, double window_s, sd_finding *finding, sd_error *err) {
  SD_TRY(check_pid(pid, err));
  sd_hang_options options = {.stall_s = window_s, .timeout_s = window_s};
  SD_AUTO_WATCHER watcher = {sd_observer_of_pid(pid), &options};
  sd_deadline end = sd_deadline_in(window_s);
  watch(&watcher, end, end);
  sd_watcher_look_last(&watcher);
  if (!root_lives(&watcher)) return sd_fail(err, SD_NOT_FOUND, "pid %d has ended", pid);
  sd_watcher_complete_stacks(&watcher, true);
  sd_describe_threads(&watcher.diagnosis, finding);
  sd_strings_add_all(&finding->seen, sd_strings_argv(&watcher.snapshot->unseen));
  SD_EACH(cause, &watcher.diagnosis.causes) {
    if (cause->kind == SD_TIMED_OUT) continue;
    SD_AUTO(sd_finding) *hang = sd_explain_cause(&watcher.diagnosis, cause, SD_LEVEL_ERROR);
    sd_strings_add(&finding->inferred, "%s (%s): %s", hang->kind,
                   sd_certainty_name(hang->certainty), hang->summary);
  }
  return SD_OK;
}

sd_status sd_hang_diagnose_file(const char *path, const sd_hang_options *options, sd_report *report,
                                sd_error *err) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO_SNAPSHOT snapshot = {0};
  SD_TRY(sd_json_load(path, SD_SNAPSHOT_SIZE_MAX, &json, err));
  if (sd_snapshot_from_json(json, &snapshot, err) != SD_OK) {
    sd_error reason = *err;
    return sd_fail(err, SD_INVALID, "%s is not a snapshot: %s\n  Make one with --save-snapshot",
                   path, reason.message);
  }
  SD_AUTO_DIAGNOSIS diagnosis = sd_diagnosis_begin(&snapshot, options->stall_s);
  sd_diagnose(&diagnosis, SD_ASSUME_TIME_IS_UP);
  if (has_cause(&diagnosis)) sd_explain_causes(&diagnosis, SD_LEVEL_ERROR, report);
  else note_chain(&diagnosis, report);
  sd_report_blind_spots(&snapshot, true, report);
  sd_set_text(&report->summary, "A snapshot of pid %d, taken after %.1f s.", snapshot.root,
              snapshot.watched_s);
  return SD_OK;
}
