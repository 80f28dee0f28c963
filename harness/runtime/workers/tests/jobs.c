#include "runtime/workers/tests/jobs.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/spawn.h"
#include "runtime/object/registry.h"
#include "runtime/workers/worker.h"
#include "testing/test.h"

noticeboard *board;
static bool damaged;

#define JOB(name)                                                                                  \
  static sd_status name(const mrt_invocation *call, mrt_value *result, sd_error *err)

JOB(echo) { return mrt_value_copy(call->args[0], result, err); }

JOB(pid) {
  *result = mrt_int_value(getpid());
  return SD_OK;
}

JOB(name) {
  char text[16];
  prctl(PR_GET_NAME, text);
  return mrt_value_copy(mrt_text_value(text), result, err);
}

JOB(refuse) { return sd_fail(err, SD_DENIED, "not today"); }

JOB(leave) {
  board->starts++;
  exit(3);
}

JOB(damage) {
  damaged = true;
  return SD_OK;
}

JOB(leave_if_damaged) { return damaged ? leave(call, result, err) : SD_OK; }

JOB(retire) {
  mrt_worker_retire();
  return SD_OK;
}

JOB(hold) {
  board->parent = getppid();
  board->worker = getpid();
  while (!board->let_go) sd_sleep_until(sd_deadline_in(0.002));
  return SD_OK;
}

JOB(start_child) {
  signal(SIGTERM, SIG_IGN); // for the child to inherit
  pid_t child;
  SD_TRY(
      sd_spawn(&(sd_spawn_options){.argv = (const char *[]){"sleep", "600", NULL}}, &child, err));
  signal(SIGTERM, SIG_DFL);
  board->child = child;
  return call->args[0].integer ? leave(call, result, err) : hold(call, result, err);
}

// The copy that its child keeps of the channel must not hide the worker's death.
JOB(fork_and_leave) {
  if (fork() == 0) pause();
  return leave(call, result, err);
}

JOB(babble) {
  static const char noise[64] = "not a message";
  for (int fd = 3; fd < 64; fd++) (void)!send(fd, noise, sizeof noise, MSG_NOSIGNAL);
  return hold(call, result, err);
}

JOB(freeze) { return raise(SIGSTOP) == 0 ? SD_OK : SD_FAILED; }

JOB(initialize) {
  board->starts++;
  MRT_AUTO mrt_function *function = NULL;
  SD_TRY(mrt_function_new(pid, NULL, &function, err));
  return mrt_register(mrt_value_text(call->args[0]), function, err);
}

static bool register_jobs(void) {
#define ENTRY(code)                                                                                \
  { #code, code }
  static const struct {
    const char *name;
    mrt_code *code;
  } jobs[] = {ENTRY(echo),   ENTRY(pid),         ENTRY(name),           ENTRY(refuse),
              ENTRY(leave),  ENTRY(damage),      ENTRY(retire),         ENTRY(leave_if_damaged),
              ENTRY(hold),   ENTRY(start_child), ENTRY(fork_and_leave), ENTRY(babble),
              ENTRY(freeze), ENTRY(initialize)};
  for (size_t i = 0; i < SD_COUNT(jobs); i++) {
    sd_error err;
    MRT_AUTO mrt_function *function = NULL;
    if (!sd_expect_ok(mrt_function_new(jobs[i].code, NULL, &function, &err), &err) ||
        !sd_expect_ok(mrt_register(jobs[i].name, function, &err), &err))
      return false;
  }
  return true;
}

void for_each_host(void (*check)(mrt_worker_pool_options options)) {
  static const struct {
    const char *name;
    mrt_host_maker *make_host;
    bool supervised;
  } rows[] = {{"forked directly", mrt_fork_host_new},
              {"managed", mrt_managed_host_new},
              {"managed and supervised", mrt_managed_host_new, true}};
  sd_require(register_jobs());
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sd_require(board != MAP_FAILED);
    mrt_worker_pool_options options = mrt_worker_pool_defaults();
    options.make_host = rows[i].make_host;
    options.supervised = rows[i].supervised;
    options.grace_s = 0.01;
    options.backstop_s = options.start_timeout_s = INFINITY;
    check(options);
    munmap(board, sizeof *board);
  }
  mrt_registry_clear();
}

void end_pool(mrt_worker_pool *pool) {
  mrt_worker_pool_shutdown(pool);
  mrt_release(pool);
}

mrt_worker_pool *make_pool(const mrt_worker_pool_options *options) {
  mrt_worker_pool *pool;
  sd_error err;
  sd_expect_ok(mrt_worker_pool_new(options, &pool, &err), &err);
  return pool;
}

mrt_job *submit(mrt_worker_pool *pool, const char *function, mrt_value argument, double timeout_s) {
  mrt_job *job = NULL;
  sd_error err;
  if (pool)
    sd_expect_ok(mrt_worker_pool_submit(pool, function, &argument, 1, timeout_s, &job, &err), &err);
  return job;
}

static sd_deadline patience(void) { return sd_deadline_in(sd_test_seconds(30)); }

sd_status finish(mrt_job *job) {
  if (!sd_expect(job && mrt_job_wait(job, patience()))) return SD_NEED_MORE;
  return mrt_job_error(job) ? mrt_job_error(job)->status : SD_OK;
}

pid_t ask_pid(mrt_worker_pool *pool) {
  MRT_AUTO mrt_job *job = submit(pool, "pid", mrt_null_value(), INFINITY);
  return sd_expect_status(finish(job), SD_OK) ? (pid_t)mrt_job_result(job).integer : 0;
}

bool wait_for_notice(mrt_job *job, const atomic_int *number) {
  for (sd_deadline limit = patience(); job && !*number && !sd_deadline_passed(limit);)
    if (mrt_job_wait(job, sd_deadline_in(0.002))) break;
  return *number != 0;
}

bool wait_for_death(pid_t process) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/status", process);
  for (sd_deadline limit = patience(); !sd_deadline_passed(limit);) {
    SD_AUTO_BUFFER status = {0};
    sd_error err;
    if (sd_read_file(path, 1 << 16, &status, &err) != SD_OK) return true;
    if (strstr(sd_buffer_text(&status), "State:\tZ") &&
        strstr(sd_buffer_text(&status), "Threads:\t1\n"))
      return true;
    sd_sleep_until(sd_deadline_in(0.002));
  }
  return false;
}
