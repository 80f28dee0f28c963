#include "watch/runner.h"

#include <poll.h>

#include "base/io.h"
#include "watch/rescue.h"

typedef struct call {
  sd_runner *runner;
  const sd_monitor_ops *ops;
  void *self;
  const void *argument;
  sd_tick tick;
} call;

void sd_runner_fail(sd_runner *runner, const sd_error *reason) {
  runner->failure = *reason;
  runner->has_failed = true;
}

// With the runner's lock.
static void give_up(sd_runner *runner, const sd_error *reason) {
  sd_runner_fail(runner, reason);
  if (runner->monitor.ops->give_up) runner->monitor.ops->give_up(runner->monitor.self);
}

static sd_tick make_call(sd_runner *runner, void (*function)(void *), const void *argument) {
  call it = {runner, runner->monitor.ops, runner->monitor.self, argument, {SD_NO_DEADLINE}};
  pthread_mutex_lock(&runner->lock);
  sd_error err;
  if (!runner->has_failed && sd_rescue(function, &it, &err) != SD_OK) give_up(runner, &err);
  pthread_mutex_unlock(&runner->lock);
  return it.tick;
}

static void call_start(void *context) {
  call *it = context;
  it->ops->start(it->self, it->argument);
}

static void call_before_read(void *context) {
  call *it = context;
  it->ops->before_read(it->self);
}

static void call_mark(void *context) {
  call *it = context;
  it->ops->mark(it->self, it->argument);
}

static void call_answer(void *context) {
  call *it = context;
  it->ops->answer(it->self, (sd_question *)it->argument);
}

static void call_tick(void *context) {
  call *it = context;
  it->tick = it->ops->tick(it->self);
}

static void call_last_look(void *context) {
  call *it = context;
  it->ops->last_look(it->self, it->runner->ending, it->runner->last_deadline);
}

static void call_finish(void *context) {
  call *it = context;
  it->ops->finish(it->self, it->runner->ending, (sd_report *)it->argument);
}

void sd_runner_init(sd_runner *runner, sd_monitor monitor, sd_wakeup watch) {
  *runner = (sd_runner){monitor, watch, {-1}, PTHREAD_MUTEX_INITIALIZER};
}

// Two monitors may each add to a list such as LD_PRELOAD.
static void add_setting(sd_strings *environment, const char *setting) {
  size_t name_size = strcspn(setting, "=") + 1;
  SD_EACH(earlier, environment) {
    if (strncmp(*earlier, setting, name_size) != 0) continue;
    sd_set_text(earlier, "%s:%s", setting, *earlier + name_size);
    return;
  }
  sd_strings_add(environment, "%s", setting);
}

sd_status sd_runner_prepare(sd_runner *runner, sd_watch *watch, sd_strings *environment,
                            sd_error *err) {
  const sd_monitor_ops *ops = runner->monitor.ops;
  if (runner->has_failed) return SD_OK;
  SD_AUTO_STRINGS added = {0};
  sd_status status = sd_wakeup_open(&runner->own, err);
  if (status == SD_OK && ops->prepare)
    status = ops->prepare(runner->monitor.self, watch, &added, err);
  if (status == SD_INVALID || status == SD_NOT_FOUND) return status;
  if (status != SD_OK) sd_runner_fail(runner, err);
  for (size_t i = 0; status == SD_OK && i < added.count; i++)
    add_setting(environment, added.items[i]);
  return SD_OK;
}

void sd_runner_start(sd_runner *runner, const sd_job *job) {
  if (runner->monitor.ops->start) make_call(runner, call_start, job);
}

void sd_runner_before_read(sd_runner *runner) {
  if (runner->monitor.ops->before_read) make_call(runner, call_before_read, NULL);
}

void sd_runner_mark(sd_runner *runner, const sd_news *news) {
  if (runner->monitor.ops->mark) make_call(runner, call_mark, news);
}

void sd_runner_answer(sd_runner *runner, sd_question *question) {
  if (runner->monitor.ops->answer) make_call(runner, call_answer, question);
}

static void *tick_until_stopped(void *argument) {
  sd_runner *runner = argument;
  while (!runner->stops) {
    sd_tick tick = {SD_NO_DEADLINE};
    if (runner->monitor.ops->tick && !runner->ends_job) tick = make_call(runner, call_tick, NULL);
    if (tick.ends_job) {
      runner->ends_job = true;
      sd_wakeup_give(runner->watch);
    }
    sd_error ignored;
    if (sd_wait_fd(runner->own.fd, POLLIN, tick.next, &ignored) == SD_OK)
      sd_wakeup_take(runner->own);
  }
  if (runner->monitor.ops->last_look) make_call(runner, call_last_look, NULL);
  return NULL;
}

void sd_runner_begin_ticks(sd_runner *runner) {
  if (runner->has_failed) return;
  sd_error err;
  runner->has_thread = sd_thread_start(tick_until_stopped, runner, &runner->thread, &err) == SD_OK;
  if (runner->has_thread) return;
  pthread_mutex_lock(&runner->lock);
  give_up(runner, &err);
  pthread_mutex_unlock(&runner->lock);
}

void sd_runner_tick_now(sd_runner *runner) { sd_wakeup_give(runner->own); }

void sd_runner_stop(sd_runner *runner, sd_ending ending, sd_deadline deadline) {
  runner->ending = ending;
  runner->last_deadline = deadline;
  runner->stops = true;
  sd_wakeup_give(runner->own);
}

void sd_runner_join(sd_runner *runner, sd_deadline deadline) {
  if (runner->has_thread) runner->has_thread = !sd_thread_join(runner->thread, deadline);
  runner->is_stuck = runner->has_thread;
}

void sd_runner_finish(sd_runner *runner, sd_ending ending, sd_report *report) {
  const char *subject = runner->monitor.ops->subject;
  // The thread that reads the job's output may be the one that is stuck in this monitor.
  if (!runner->is_stuck) runner->is_stuck = pthread_mutex_trylock(&runner->lock) != 0;
  if (runner->is_stuck) {
    sd_strings_add(&report->unseen, "the search for %s did not finish in time", subject);
    return;
  }
  pthread_mutex_unlock(&runner->lock);
  runner->ending = ending;
  make_call(runner, call_finish, report);
  if (runner->has_failed)
    sd_strings_add(&report->unseen, "the job was not watched for %s to its end: %s", subject,
                   runner->failure.message);
}

void sd_runner_free(sd_runner *runner) {
  sd_close(&runner->own.fd);
  // What a crash has left cannot be trusted.
  bool is_sound = !runner->has_failed || runner->failure.status != SD_FAILED;
  if (is_sound && runner->monitor.ops->free) runner->monitor.ops->free(runner->monitor.self);
}
