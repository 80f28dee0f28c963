#include "fuzz/targets/pools/program.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "runtime/object/registry.h"

enum { POOLS_MAX = 2, JOBS_MAX = 3 };
typedef enum job_kind { JOB_ANSWERS, JOB_FAILS, JOB_CRASHES, JOB_KINDS } job_kind;

typedef struct world {
  mrt_worker_pool *pools[POOLS_MAX];
  bool disturbed[POOLS_MAX]; // shut down, or its manager killed: any job may fail
  struct held_job {
    mrt_job *job;
    job_kind kind;
    size_t pool;
    bool may_fail;
  } jobs[JOBS_MAX];
} world;

static const pool_backend *backend;

// It answers with its worker's parent, which is how the manager is found.
static sd_status job(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->args[0].integer == JOB_CRASHES) backend->crash();
  if (call->args[0].integer != JOB_ANSWERS) return sd_fail(err, SD_DENIED, "refused");
  *result = mrt_int_value(getppid());
  return SD_OK;
}

void register_pool_jobs(const pool_backend *chosen) {
  static const mrt_signature signature = {"job", {{"kind", MRT_INT}}};
  backend = chosen;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_register_typed(&signature, job, NULL, &err), &err);
}

static void disturb(world *self, size_t pool) {
  self->disturbed[pool] = true;
  for (size_t i = 0; i < JOBS_MAX; i++) self->jobs[i].may_fail |= self->jobs[i].pool == pool;
}

static void drop_job(struct held_job *held) {
  if (!held->job) return;
  static const sd_status statuses[] = {SD_OK, SD_DENIED, SD_CLOSED};
  SD_FUZZ_REQUIRE(mrt_job_wait(held->job, SD_NO_DEADLINE), "no-recovery", "a job did not end");
  const sd_error *error = mrt_job_error(held->job);
  SD_FUZZ_REQUIRE((error ? error->status : SD_OK) == statuses[held->kind] ||
                      (error && held->may_fail),
                  "wrong-result", "a job ended wrongly: %s", error ? error->message : "no error");
  mrt_release(SD_MOVE(held->job));
}

static void make_pool(void *state, sd_fuzz_input *input) {
  world *self = state;
  size_t pool = sd_fuzz_below(input, POOLS_MAX);
  if (self->pools[pool]) return;
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  options.workers = 1 + sd_fuzz_below(input, 2);
  options.grace_s = 0;
  SD_FUZZ_STEP("make pool %zu, with %zu workers", pool, options.workers);
  backend->choose(&options, input);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_worker_pool_new(&options, &self->pools[pool], &err), &err);
  self->disturbed[pool] = false;
}

static void submit(void *state, sd_fuzz_input *input) {
  world *self = state;
  size_t pool = sd_fuzz_below(input, POOLS_MAX), index = sd_fuzz_below(input, JOBS_MAX);
  job_kind kind = (job_kind)sd_fuzz_below(input, JOB_KINDS);
  struct held_job *held = &self->jobs[index];
  if (!self->pools[pool] || held->job) return;
  SD_FUZZ_STEP("give pool %zu job %zu, which %s", pool, index,
               (const char *[]){"answers", "fails", "crashes"}[kind]);
  *held = (struct held_job){NULL, kind, pool, self->disturbed[pool]};
  sd_error err;
  sd_status status = mrt_worker_pool_submit(
      self->pools[pool], "job", (mrt_value[]){mrt_int_value(kind)}, 1, INFINITY, &held->job, &err);
  SD_FUZZ_REQUIRE(status == SD_OK || held->may_fail, "no-recovery", "a job was refused: %s",
                  err.message);
}

static void finish_job(void *state, sd_fuzz_input *input) {
  size_t index = sd_fuzz_below(input, JOBS_MAX);
  struct held_job *held = &((world *)state)->jobs[index];
  if (held->job) SD_FUZZ_STEP("wait for job %zu, and release it", index);
  drop_job(held);
}

static void kill_manager(world *self, size_t pool) {
  sd_error err;
  MRT_AUTO mrt_job *asking = NULL;
  SD_FUZZ_REQUIRE_OK(mrt_worker_pool_submit(self->pools[pool], "job",
                                            (mrt_value[]){mrt_int_value(JOB_ANSWERS)}, 1, INFINITY,
                                            &asking, &err),
                     &err);
  SD_FUZZ_REQUIRE(mrt_job_wait(asking, SD_NO_DEADLINE) && !mrt_job_error(asking), "no-recovery",
                  "a healthy pool failed a good job");
  // Only a child of this process can be a manager.
  pid_t parent = (pid_t)mrt_job_result(asking).integer;
  if (waitid(P_PID, (id_t)parent, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  SD_FUZZ_STEP("kill the manager of pool %zu", pool);
  kill(parent, SIGKILL);
  disturb(self, pool);
}

static void change_pool(void *state, sd_fuzz_input *input) {
  world *self = state;
  size_t pool = sd_fuzz_below(input, POOLS_MAX), change = sd_fuzz_below(input, 4);
  if (!self->pools[pool]) return;
  sd_error err;
  if (change == 0) {
    SD_FUZZ_STEP("release pool %zu", pool);
    mrt_release(SD_MOVE(self->pools[pool]));
  } else if (change == 1) {
    SD_FUZZ_STEP("shut pool %zu down", pool);
    disturb(self, pool);
    mrt_worker_pool_shutdown(self->pools[pool]);
  } else if (change == 2 && !self->disturbed[pool]) {
    SD_FUZZ_STEP("restart pool %zu", pool);
    SD_FUZZ_REQUIRE_OK(mrt_worker_pool_restart(self->pools[pool], SD_NO_DEADLINE, &err), &err);
  } else if (!self->disturbed[pool]) {
    kill_manager(self, pool);
  }
}

void run_pool_program(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {make_pool, submit, finish_job, change_pool};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 12};
  world self = {0};
  sd_fuzz_run_program(&program, &self, input);
  SD_FUZZ_STEP("wait for every job, and release everything");
  for (size_t i = 0; i < JOBS_MAX; i++) drop_job(&self.jobs[i]);
  for (size_t i = 0; i < POOLS_MAX; i++) mrt_release(self.pools[i]);
  mrt_worker_pools_collect();
}
