// Links: mrt
// Sources: fuzz/targets/common/*.c
// What a job can do in a real worker process, and what its pool must then say.
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "runtime/kernel/abi.h"
#include "runtime/object/census.h"
#include "runtime/workers/pool.h"
#include "runtime/workers/worker.h"

enum { WORKER_DESCRIPTORS_MAX = 8, DESCRIPTORS_SEARCHED = 1024 };
enum { FACT_PID, FACT_PARENT, FACT_IS_APART, FACT_OBJECTS, FACTS };

typedef struct world {
  mrt_worker_pool *pool;
  bool has_worker; // whose facts these are
  int64_t facts[FACTS];
  size_t parent_descriptors;
} world;

static sd_status describe(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  bool is_apart = getpgrp() == getpid() && strcmp(name, "worker-A") == 0 &&
                  !sigismember(&blocked, SIGTERM) && signal(SIGINT, SIG_DFL) == SIG_DFL &&
                  count_descriptors_of(getpid()) <= WORKER_DESCRIPTORS_MAX;
  const int64_t facts[FACTS] = {getpid(), getppid(), is_apart, (int64_t)mrt_census_count(NULL)};
  return mrt_value_copy(mrt_bytes_value((sd_bytes){(const uint8_t *)facts, sizeof facts}), result,
                        err);
}

static sd_status die(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->args[0].integer == 0) _exit(3);
  if (call->args[0].integer == 1) raise(SIGKILL);
  // A worker that can no longer answer must be killed.
  for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_SEARCHED; fd++) shutdown(fd, SHUT_RDWR);
  while (pause() < 0) continue;
  return SD_OK;
}

static sd_status block(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->args[0].integer) signal(SIGTERM, SIG_IGN);
  while (pause() < 0) continue;
  return SD_OK;
}

static sd_status ruin_device(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  TVMFFIErrorSetRaisedFromCStr(MRT_ABI_ILLEGAL_ACCESS, "out of bounds");
  if (mrt_devices_faulted()) mrt_worker_retire();
  return mrt_devices_reset(SD_NO_DEADLINE, err) == SD_OK ? mrt_device_check(MRT_CPU, err)
                                                         : sd_error_status(err);
}

// The caller owns the job, which has ended with that status.
static mrt_job *finish(const world *w, const char *function, mrt_value argument, double timeout_s,
                       sd_status expected) {
  mrt_job *job = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_worker_pool_submit(w->pool, function, &argument, 1, timeout_s, &job, &err),
                     &err);
  SD_FUZZ_REQUIRE(mrt_job_wait(job, SD_NO_DEADLINE), "no-recovery", "a job did not end");
  const sd_error *error = mrt_job_error(job);
  require_status(function, error ? error->status : SD_OK, expected, error);
  return job;
}

static void require_gone(int64_t pid) {
  SD_FUZZ_REQUIRE(!pid || kill((pid_t)pid, 0) != 0, "process-growth",
                  "a worker that is no longer used is running or unreaped");
}

// A worker lasts until something ends it, and neither it nor its parent grows.
static void check_worker(void *state) {
  world *w = state;
  MRT_AUTO mrt_job *job = finish(w, "describe", mrt_null_value(), INFINITY, SD_OK);
  int64_t facts[FACTS];
  memcpy(facts, MRT_VALUE_AS(mrt_blob, mrt_job_result(job))->data, sizeof facts);
  SD_FUZZ_REQUIRE(facts[FACT_IS_APART], "wrong-result",
                  "a worker has its parent's group, name, signals or descriptors");
  if (!w->has_worker) require_gone(w->facts[FACT_PID]);
  SD_FUZZ_REQUIRE(!w->has_worker || facts[FACT_PID] == w->facts[FACT_PID], "wrong-result",
                  "a healthy worker was replaced");
  SD_FUZZ_REQUIRE(!w->has_worker || facts[FACT_OBJECTS] <= w->facts[FACT_OBJECTS], "heap-growth",
                  "a worker keeps objects of an earlier job");
  size_t descriptors = count_descriptors_of((pid_t)facts[FACT_PARENT]);
  if (!w->parent_descriptors) w->parent_descriptors = descriptors;
  SD_FUZZ_REQUIRE(descriptors <= w->parent_descriptors, "fd-growth",
                  "a worker's parent keeps descriptors of an earlier worker");
  memcpy(w->facts, facts, sizeof facts);
  w->has_worker = true;
}

static void echo_value(void *state, sd_fuzz_input *input) {
  mrt_value sent = pick_value(input);
  SD_FUZZ_STEP("send a %s to the worker and back", mrt_value_type_name(sent));
  MRT_AUTO mrt_job *job = finish(state, "echo", sent, 3600, SD_OK);
  require_same_value(sent, mrt_job_result(job));
}

static void end_worker(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t way = sd_fuzz_below(input, 4);
  mrt_value manner = mrt_int_value((int64_t)sd_fuzz_below(input, 3));
  SD_FUZZ_STEP("%s", (const char *[]){"restart the pool", "run a job that ruins the device",
                                      "run a job that never ends", "run a job that dies"}[way]);
  MRT_AUTO mrt_job *job = NULL;
  sd_error err;
  if (way == 0) SD_FUZZ_REQUIRE_OK(mrt_worker_pool_restart(w->pool, SD_NO_DEADLINE, &err), &err);
  if (way == 1) job = finish(w, "ruin", manner, INFINITY, SD_DEVICE);
  if (way == 2) job = finish(w, "block", manner, 0.002, SD_TIMEOUT);
  if (way == 3) {
    job = finish(w, "die", manner, INFINITY, SD_CLOSED);
    const char *message = mrt_job_error(job)->message;
    SD_FUZZ_REQUIRE(strstr(message, manner.integer ? "killed by SIGKILL" : "exited with status 3"),
                    "wrong-result", "a worker's death is reported as \"%s\"", message);
  }
  w->has_worker = false;
}

// The pool notices a stopped manager when a wait times out.
static void stop_manager(void *state, sd_fuzz_input *input) {
  const world *w = state;
  if (w->facts[FACT_PARENT] == getpid()) return;
  SD_FUZZ_STEP("stop the manager, and run a job");
  kill((pid_t)w->facts[FACT_PARENT], SIGSTOP);
  MRT_AUTO mrt_job *job = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(
      mrt_worker_pool_submit(w->pool, "echo", &(mrt_value){0}, 1, INFINITY, &job, &err), &err);
  while (!mrt_job_wait(job, sd_deadline_in(0.001))) continue;
}

static void set_up(void) {
  register_code("echo", echo);
  register_code("describe", describe);
  register_code("die", die);
  register_code("block", block);
  register_code("ruin", ruin_device);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {echo_value, end_worker, stop_manager};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), 4, check_worker};
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  options.grace_s = 0.002;
  bool is_managed = sd_fuzz_flag(input);
  if (!is_managed) options.make_host = mrt_fork_host_new;
  SD_FUZZ_STEP("make a pool %s a manager", is_managed ? "with" : "without");
  world w = {0};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_worker_pool_new(&options, &w.pool, &err), &err);
  if (input->size) check_worker(&w); // the operations need its facts
  sd_fuzz_run_program(&program, &w, input);
  mrt_release(w.pool);
  require_gone(w.facts[FACT_PID]);
}

SD_FUZZ_TARGET(.summary = "jobs in a real worker that answer, overrun, die or ruin the device",
               .is_sequence = true, .input_bytes_max = 12, .set_up = set_up, .run = run);
