#include "hang/monitor/stalls.h"

#include "hang/explain/explain.h"

void sd_stalls_free(sd_stalls *stalls) {
  for (size_t kind = 0; kind < SD_COUNT(stalls->tallies); kind++)
    sd_finding_free(stalls->tallies[kind].first);
  sd_pids_free(&stalls->stuck);
}

static void count_rescue(sd_stalls *stalls) {
  stalls->tallies[stalls->kind].count++;
  stalls->tallies[stalls->kind].lost_s += stalls->lasted_s;
  stalls->stuck.count = 0;
}

bool sd_stalls_update(sd_stalls *stalls, const sd_snapshot *snapshot, double stall_s) {
  size_t unmoved = 0;
  bool any_long_wait = false;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      any_long_wait |= thread->still_s > stall_s;
      unmoved +=
          thread->still_s >= stalls->lasted_s && sd_pids_contain(&stalls->stuck, thread->tid);
    }
  }
  if (unmoved < stalls->stuck.count) count_rescue(stalls);
  else if (unmoved) stalls->lasted_s = snapshot->watched_s - stalls->began_s - 1e-6;
  return any_long_wait && stalls->stuck.count == 0;
}

static bool has_untimed_thread(const sd_chain *chain) {
  SD_EACH(step, chain) {
    if (!step->node->thread->wait.timed || step->node->process->has_timer) return true;
  }
  return false;
}

const sd_cause *sd_stalled_cause(const sd_diagnosis *diagnosis, double stall_s) {
  SD_EACH(cause, &diagnosis->causes) {
    // A timed wait with nobody who could end it sooner is just a way to sleep.
    bool with_others = cause->chain.count > 1 || cause->kind != SD_NO_WAKER ||
                       has_untimed_thread(&cause->chain) || has_untimed_thread(&cause->bystanders);
    if (cause->quiet_s > stall_s && cause->chain.items[0].node->wakes & SD_WAKE_TIMEOUT &&
        with_others)
      return cause;
  }
  return NULL;
}

void sd_stalls_begin(sd_stalls *stalls, const sd_diagnosis *diagnosis, double stall_s) {
  const sd_cause *cause = sd_stalled_cause(diagnosis, stall_s);
  if (!cause) return;
  stalls->kind = cause->kind;
  stalls->lasted_s = cause->quiet_s;
  stalls->began_s = diagnosis->graph.snapshot->watched_s - cause->quiet_s;
  SD_EACH(step, &cause->chain) {
    pid_t tid = step->node->thread->tid;
    if (!step->node->listens && !sd_pids_contain(&stalls->stuck, tid))
      *SD_PUSH(&stalls->stuck) = tid;
  }
  sd_stall_tally *tally = &stalls->tallies[cause->kind];
  if (!tally->first) tally->first = sd_explain_cause(diagnosis, cause, SD_LEVEL_WARNING);
}

static void make_warning(sd_finding *finding, const sd_stall_tally *tally) {
  SD_AUTO_FREE char *cause = SD_MOVE(finding->kind);
  SD_AUTO_FREE char *summary = SD_MOVE(finding->summary);
  finding->kind = sd_copy_text("stall");
  finding->summary =
      sd_format("Stuck %d times until a timeout came, losing %.1f s; the first time, %s",
                tally->count, tally->lost_s, summary);
  sd_fingerprint_add(finding, finding->kind);
  finding->stall =
      (sd_stall_count){.cause = SD_MOVE(cause), .count = tally->count, .lost_s = tally->lost_s};
}

void sd_stalls_report(sd_stalls *stalls, bool ended, sd_report *report) {
  if (ended && stalls->stuck.count) count_rescue(stalls);
  for (size_t kind = 0; kind < SD_COUNT(stalls->tallies); kind++) {
    sd_stall_tally *tally = &stalls->tallies[kind];
    if (tally->count >= 2) make_warning(sd_report_add(report, SD_MOVE(tally->first)), tally);
  }
}
