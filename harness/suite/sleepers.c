#include "suite/sleepers.h"

#include "base/memory.h"
#include "hang/observe/observer.h"
#include "process/tree.h"

static const double LONGEST_SLEEP_S = 30;
// The last thread to be started may not be asleep at the first look.
static const double FALLING_ASLEEP_S = 0.5;

struct sd_sleepers {
  const sd_job *job;
  sd_pids earlier;
  sd_observer *observer;
  double first_look_s;
};

sd_sleepers *sd_sleepers_new(const sd_job *job) {
  sd_sleepers *sleepers = sd_alloc(1, sizeof *sleepers);
  sleepers->job = job;
  sd_proc_threads(sd_job_pid(job), &sleepers->earlier);
  return sleepers;
}

void sd_sleepers_free(sd_sleepers *sleepers) {
  if (!sleepers) return;
  sd_observer_free(sleepers->observer);
  sd_pids_free(&sleepers->earlier);
  free(sleepers);
}

bool sd_sleepers_remain(sd_sleepers *sleepers) {
  bool is_first = !sleepers->observer;
  if (is_first) sleepers->observer = sd_observer_of_job(sleepers->job);
  const sd_snapshot *snapshot = sd_observer_look(sleepers->observer, SD_LOOK_ROUTINE);
  if (is_first) sleepers->first_look_s = snapshot->watched_s;
  double waited_s = snapshot->watched_s - sleepers->first_look_s;
  const sd_hang_process *process = sd_find_process(snapshot, sd_job_pid(sleepers->job));
  if (!process || waited_s > LONGEST_SLEEP_S) return false;
  SD_EACH(thread, &process->threads) {
    if (thread->activity == SD_BLOCKED && thread->wait.timed &&
        thread->still_s + FALLING_ASLEEP_S >= waited_s &&
        !sd_pids_contain(&sleepers->earlier, thread->tid))
      return true;
  }
  return false;
}
