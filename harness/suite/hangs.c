// Puts the hang monitor's verdicts down to the right test, and keeps each test's time limit.
#include <math.h>

#include "suite/suite.h"

static const double TICK_MAX_S = 0.2;
static const double STACKS_PATIENCE_S = 10;

typedef struct stuck_thread {
  pid_t tid;
  uint64_t run_ns;
} stuck_thread;

typedef struct monitor {
  sd_hang_options options;
  sd_baseline *baseline;
  sd_watch *watch;
  const sd_job *job;
  sd_monitor hang;
  sd_deadline next_look;

  char *test;   // NULL outside one
  bool is_idle; // it waits to be given a test
  double limit_s;
  sd_deadline limit;
  sd_pids runner_threads;      // the test runner's own, which help no test
  SD_LIST(stuck_thread) stuck; // that earlier verdicts were about
  sd_pids ignored;             // both of those

  sd_report *verdict;    // during this test, or NULL
  sd_deadline blamed_at; // when the test fails for that verdict
  bool is_ending, timed_out;
  sd_report *left_behind; // verdicts on threads that their tests did not wait for
} monitor;

static void begin_watching(monitor *self) {
  self->hang = sd_hang_monitor(&self->options);
  SD_AUTO_STRINGS environment = {0};
  sd_error err;
  // Without a disturbance it has nothing to prepare that could fail.
  if (self->hang.ops->prepare(self->hang.self, self->watch, &environment, &err) == SD_OK)
    self->hang.ops->start(self->hang.self, self->job);
}

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  ((monitor *)context)->watch = watch;
  return SD_OK;
}

static void start(void *context, const sd_job *job) {
  ((monitor *)context)->job = job;
  begin_watching(context);
}

static void move_remarks(sd_report *from, sd_report *to) {
  SD_EACH(text, &from->unseen) sd_strings_add_once(&to->unseen, *text);
  SD_EACH(text, &from->notes) sd_strings_add_once(&to->notes, *text);
}

// Its findings are needed while the job runs, so the hang monitor is finished and made anew.
static sd_report *take_verdict(monitor *self, sd_ending ending) {
  sd_report *verdict = sd_report_new("hang");
  self->hang.ops->last_look(self->hang.self, ending, sd_deadline_in(STACKS_PATIENCE_S));
  self->hang.ops->finish(self->hang.self, ending, verdict);
  self->hang.ops->free(self->hang.self);
  begin_watching(self);
  return verdict;
}

static void list_stuck_threads(const sd_report *verdict, sd_pids *out) {
  SD_EACH(finding, &verdict->findings) {
    if ((*finding)->level != SD_LEVEL_ERROR) continue;
    SD_EACH(node, &(*finding)->graph.nodes) *SD_PUSH(out) = (pid_t)node->tid;
    SD_EACH(stack, &(*finding)->stacks) *SD_PUSH(out) = stack->tid;
  }
}

// 0 for a thread that is gone.
static uint64_t time_run_ns(pid_t tid) {
  SD_AUTO_BUFFER text = {0};
  return sd_proc_read(tid, "schedstat", &text) ? strtoull(sd_buffer_text(&text), NULL, 10) : 0;
}

// A thread that has run again may be what a test waits for.
static void list_ignored_threads(monitor *self) {
  self->ignored.count = 0;
  SD_EACH(tid, &self->runner_threads) *SD_PUSH(&self->ignored) = *tid;
  size_t kept = 0;
  SD_EACH(thread, &self->stuck) {
    if (!thread->run_ns || time_run_ns(thread->tid) != thread->run_ns) continue;
    *SD_PUSH(&self->ignored) = thread->tid;
    self->stuck.items[kept++] = *thread;
  }
  self->stuck.count = kept;
}

static void leave_behind(monitor *self) {
  SD_AUTO(sd_report) *verdict = SD_MOVE(self->verdict);
  if (!verdict) return;
  SD_EACH(finding, &verdict->findings) {
    (*finding)->level = SD_LEVEL_WARNING;
    sd_strings_add(&(*finding)->inferred, "No test waited for these threads, so none failed.");
    if (sd_report_find(self->left_behind, (*finding)->fingerprint)) sd_finding_free(*finding);
    else sd_report_add(self->left_behind, *finding);
  }
  verdict->findings.count = 0;
  self->blamed_at = SD_NO_DEADLINE;
}

// An earlier test may have left these threads behind. So unless the running one is stuck with them,
// it gets the stall time to finish, in case it only polls for them.
static void weigh_verdict(monitor *self) {
  self->verdict = take_verdict(self, SD_ENDING_VERDICT);
  SD_AUTO_PIDS stuck = {0};
  list_stuck_threads(self->verdict, &stuck);
  bool holds_up_test = !stuck.count || sd_pids_contain(&stuck, sd_job_pid(self->job));
  self->blamed_at = sd_deadline_in(holds_up_test ? 0 : self->options.stall_s);
  SD_EACH(tid, &stuck) *SD_PUSH(&self->stuck) = (stuck_thread){*tid, time_run_ns(*tid)};
}

static sd_tick tick(void *context) {
  monitor *self = context;
  if (sd_job_has_exited(self->job)) return self->hang.ops->tick(self->hang.self);
  if (!self->is_idle && !self->verdict && sd_deadline_passed(self->next_look)) {
    list_ignored_threads(self);
    sd_tick look = self->hang.ops->tick(self->hang.self);
    self->next_look = look.ends_job ? sd_deadline_in(0) : look.next;
    if (look.ends_job) weigh_verdict(self);
  }
  self->timed_out = sd_deadline_passed(self->limit);
  if (self->timed_out && !self->verdict) self->verdict = take_verdict(self, SD_ENDING_TIMEOUT);
  self->is_ending = self->timed_out || sd_deadline_passed(self->blamed_at);
  sd_deadline next = sd_deadline_min(self->limit, sd_deadline_in(TICK_MAX_S));
  if (!self->is_idle && !self->verdict) next = sd_deadline_min(next, self->next_look);
  return (sd_tick){next, self->is_ending};
}

static void set_limit(monitor *self, double seconds) {
  self->limit_s = seconds;
  self->limit = sd_deadline_in(seconds > 0 ? seconds : INFINITY);
}

static void change_test(monitor *self, const char *test, bool is_idle) {
  leave_behind(self);
  free(self->test);
  self->test = *test ? sd_copy_text(test) : NULL;
  self->is_idle = is_idle;
  self->runner_threads.count = self->ignored.count = 0;
  set_limit(self, 0);
}

static void answer(void *context, sd_question *question) {
  monitor *self = context;
  const char *word = question->word, *argument = question->argument;
  if (self->is_ending) sd_buffer_printf(&question->answer, "ending");
  else if (strcmp(word, "test") == 0) change_test(self, argument, false);
  else if (strcmp(word, "idle") == 0) change_test(self, "", true);
  else if (strcmp(word, "limit") == 0) set_limit(self, strtod(argument, NULL));
  else if (strcmp(word, "ignore") == 0)
    *SD_PUSH(&self->runner_threads) = (pid_t)strtol(argument, NULL, 10);
  else return;
  question->is_known = true;
}

static void report_stuck_test(monitor *self, sd_report *report) {
  move_remarks(self->verdict, report);
  json_t *stuck = sd_conclude_test(self->test, self->verdict, self->baseline, report);
  sd_json_set_text(stuck, "test", self->test);
  if (self->timed_out) sd_json_set(stuck, "limit_s", sd_json_number(self->limit_s));
  sd_json_set(report->details, "stuck", stuck);
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  monitor *self = context;
  if (self->is_ending) {
    report_stuck_test(self, report);
  } else {
    leave_behind(self);
    self->hang.ops->finish(self->hang.self, ending, self->left_behind);
  }
  move_remarks(self->left_behind, report);
  json_decref(sd_conclude_test(NULL, self->left_behind, self->baseline, report));
  if (ending == SD_ENDING_EXIT)
    sd_json_set_integer(report->details, "wait_status", sd_job_wait_status(self->job));
}

static void last_look(void *context, sd_ending ending, sd_deadline deadline) {
  monitor *self = context;
  if (!self->is_ending) self->hang.ops->last_look(self->hang.self, ending, deadline);
}

static void free_monitor(void *context) {
  monitor *self = context;
  if (self->hang.ops) self->hang.ops->free(self->hang.self);
  sd_pids_free(&self->runner_threads);
  free(self->stuck.items);
  sd_pids_free(&self->ignored);
  sd_report_free(self->verdict);
  sd_report_free(self->left_behind);
  free(self->test);
  free(self);
}

sd_monitor sd_test_hang_monitor(const sd_hang_options *options, sd_baseline *baseline) {
  static const sd_monitor_ops ops = {
      "hangs",          .prepare = prepare,   .start = start,  .tick = tick, .last_look = last_look,
      .finish = finish, .free = free_monitor, .answer = answer};
  monitor *self = sd_alloc(1, sizeof *self);
  *self = (monitor){*options, baseline, .limit = SD_NO_DEADLINE, .blamed_at = SD_NO_DEADLINE,
                    .left_behind = sd_report_new("hang")};
  self->options.ignored_threads = &self->ignored;
  self->options.callers_limit_s = &self->limit_s;
  return (sd_monitor){&ops, self};
}
