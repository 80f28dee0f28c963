#include <math.h>
#include <signal.h>
#include <sys/mman.h>

#include "replay/workloads/workload.h"
#include "runtime/object/registry.h"
#include "runtime/workers/pool.h"

// Shared with the worker, so that the manager dies while the job is running, however slow we are.
static struct meeting {
  atomic_int manager;
  atomic_bool may_finish;
} * meeting;

static sd_status work(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  meeting->manager = getppid();
  while (!meeting->may_finish) sd_sleep_until(sd_deadline_in(0.005));
  return SD_OK;
}

static sd_status kill_manager_during_job(mrt_worker_pool *pool, sd_error *err) {
  MRT_AUTO mrt_job *job = NULL;
  SD_TRY(mrt_worker_pool_submit(pool, "work", NULL, 0, INFINITY, &job, err));
  while (!meeting->manager)
    if (mrt_job_wait(job, sd_deadline_in(0.005)))
      return sd_fail(err, SD_FAILED, "the job ended before it started");
  kill(meeting->manager, SIGKILL);
  meeting->may_finish = true;
  puts("the job has started, and its manager has been killed");
  if (!mrt_job_wait(job, SD_NO_DEADLINE) || !mrt_job_error(job))
    return sd_fail(err, SD_FAILED, "the job did not fail");
  printf("the job failed: %s\n", mrt_job_error(job)->message);
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  meeting = mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (meeting == MAP_FAILED) return sd_fail_errno(err, "mmap");
  static const mrt_signature signature = {"work"};
  SD_TRY(mrt_register_typed(&signature, work, NULL, err));
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  MRT_AUTO mrt_worker_pool *pool = NULL;
  SD_TRY(mrt_worker_pool_new(&options, &pool, err));
  sd_status status = kill_manager_during_job(pool, err);
  mrt_worker_pool_shutdown(pool);
  return status;
}

MRT_WORKLOAD("inherited-pipe-hides-death", "A pool's manager is killed while a job is running", run,
             NULL)
