// What a watch promises a job and the other monitors when one monitor goes wrong.
#include <math.h>
#include <stdatomic.h>

#include "base/file.h"
#include "testing/test.h"
#include "watch/watch.h"

typedef struct probe {
  void (*at_tick)(struct probe *);
  const sd_job *job;
  atomic_int ticks;
  bool finished, gave_up;
  sd_ending ending;
  uint64_t trials;
} probe;

static void start(void *self, const sd_job *job) { ((probe *)self)->job = job; }

static sd_tick tick(void *context) {
  probe *self = context;
  self->ticks++;
  if (self->at_tick) self->at_tick(self);
  return (sd_tick){sd_deadline_in(0.01)};
}

static void mark(void *self, const sd_news *news) { ((probe *)self)->trials = news->trials; }

static void finish(void *context, sd_ending ending, sd_report *report) {
  probe *self = context;
  self->finished = true;
  self->ending = ending;
}

static void give_up(void *self) { ((probe *)self)->gave_up = true; }

static const sd_monitor_ops ops = {"faults",     .start = start,   .tick = tick,
                                   .mark = mark, .finish = finish, .give_up = give_up};

static char *in_test_dir(const char *name) { return sd_format("%s/%s", sd_test_dir(), name); }

static void let_job_go_on(void) {
  SD_AUTO_FREE char *path = in_test_dir("go");
  sd_error err;
  sd_expect_ok(sd_write_file(path, sd_bytes_of(""), &err), &err);
}

// The job waits to be let go on, then ends one trial.
static sd_report *watch(probe *first, probe *second) {
  SD_AUTO_FREE char *script = sd_format(
      "cd '%s'; until [ -e go ]; do sleep 0.01; done; echo trial >&2; touch done", sd_test_dir());
  sd_watch_options options = {(const char *[]){"sh", "-c", script, NULL}, .mark = "^trial",
                              .timeout_s = sd_test_seconds(60), .duration_s = INFINITY};
  sd_monitor monitors[] = {{&ops, first}, {&ops, second}};
  sd_report *report = sd_report_new("test");
  sd_error err;
  sd_expect_ok(sd_watch_job(&options, monitors, SD_COUNT(monitors), report, &err), &err);
  return report;
}

static void expect_dropped(void (*failure)(probe *), const char *reason) {
  probe broken = {failure}, sound = {0};
  SD_AUTO(sd_report) *report = watch(&broken, &sound);
  SD_AUTO_FREE char *done = in_test_dir("done");
  sd_expect(access(done, F_OK) == 0);
  sd_expect(broken.gave_up && !broken.finished && sound.finished);
  sd_expect_int(sound.ending, SD_ENDING_EXIT);
  sd_expect_int(sound.trials, 1);
  sd_require(report->unseen.count == 1);
  sd_expect_contains(report->unseen.items[0], reason);
}

static void crash(probe *self) {
  let_job_go_on();
  raise(SIGBUS);
}

static void exhaust_memory(probe *self) {
  let_job_go_on();
  sd_must(NULL);
}

SD_TEST(a_monitor_that_crashes_is_dropped_and_the_job_finishes) { expect_dropped(crash, "SIGBUS"); }

SD_TEST(so_is_one_that_runs_out_of_memory) { expect_dropped(exhaust_memory, "out of memory"); }

static probe *other;

static void wait_for_the_other(probe *self) {
  if (self->ticks > 1) return;
  for (int seen = other->ticks; other->ticks < seen + 3;) sd_sleep_until(sd_deadline_in(0.001));
  let_job_go_on();
}

SD_TEST(a_slow_monitor_does_not_hold_up_another) {
  probe slow = {wait_for_the_other}, quick = {0};
  other = &quick;
  SD_AUTO(sd_report) *report = watch(&slow, &quick);
  sd_expect_int(sd_report_verdict(report), SD_VERDICT_CLEAN);
  sd_expect(slow.finished && quick.finished && !slow.gave_up);
}

static void wait_for_the_jobs_end(probe *self) {
  while (!sd_job_has_exited(self->job)) sd_sleep_until(sd_deadline_in(0.01));
  for (;;) pause();
}

SD_TEST(a_stuck_monitor_does_not_hold_up_the_timeout) {
  static probe stuck = {wait_for_the_jobs_end};
  sd_watch_options options = {(const char *[]){"sleep", "600", NULL}, .timeout_s = 0.2,
                              .duration_s = INFINITY, .last_look_s = 0.2};
  static const sd_monitor_ops ticking = {"faults", .start = start, .tick = tick, .finish = finish};
  SD_AUTO(sd_report) *report = sd_report_new("test");
  sd_error err;
  sd_expect_ok(sd_watch_job(&options, &(sd_monitor){&ticking, &stuck}, 1, report, &err), &err);
  sd_expect(!sd_is_alive(sd_job_pid(stuck.job)));
  sd_require(report->unseen.count == 1);
  sd_expect_contains(report->unseen.items[0], "did not finish in time");
}
