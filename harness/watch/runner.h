// runner.h: runs one monitor in a thread of its own, and keeps its failures from the watch.
#pragma once

#include <stdatomic.h>

#include "watch/monitor.h"
#include "watch/thread.h"

typedef struct sd_runner {
  sd_monitor monitor;
  sd_wakeup watch, own;
  pthread_mutex_t lock; // held during each call of the monitor's
  pthread_t thread;
  bool has_thread, is_stuck;
  atomic_bool has_failed, ends_job, stops;
  sd_error failure;
  sd_ending ending;
  sd_deadline last_deadline;
} sd_runner;

// `watch` is given when `ends_job` has been set.
void sd_runner_init(sd_runner *runner, sd_monitor monitor, sd_wakeup watch);

// Each of these makes the call of that name, unless the monitor has failed.
// It fails only where the whole run is refused.
SD_MUST_USE sd_status sd_runner_prepare(sd_runner *runner, sd_watch *watch, sd_strings *environment,
                                        sd_error *err);
void sd_runner_start(sd_runner *runner, const sd_job *job);
void sd_runner_before_read(sd_runner *runner);
void sd_runner_mark(sd_runner *runner, const sd_news *news);
void sd_runner_answer(sd_runner *runner, sd_question *question);

// The ticks begin. They wait for every monitor's start, which may change this thread's scheduling.
void sd_runner_begin_ticks(sd_runner *runner);
void sd_runner_tick_now(sd_runner *runner);
// Ends the ticks with the last look, without waiting for it.
void sd_runner_stop(sd_runner *runner, sd_ending ending, sd_deadline deadline);
// Waits for that. A monitor that is not done at the deadline is stuck, and nothing that it uses may
// be freed.
void sd_runner_join(sd_runner *runner, sd_deadline deadline);
// Drops the monitor for a reason that the report will give.
void sd_runner_fail(sd_runner *runner, const sd_error *reason);
// Or says what kept the monitor from finishing.
void sd_runner_finish(sd_runner *runner, sd_ending ending, sd_report *report);
void sd_runner_free(sd_runner *runner);
