#include <math.h>
#include <semaphore.h>

#include "replay/workloads/workload.h"
#include "runtime/object/registry.h"
#include "runtime/workers/pool.h"

// A bad candidate's native call: it waits for a completion that its device never signals.
static sd_status wait_for_completion(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  sem_t completion;
  sem_init(&completion, 0, 0);
  return sem_wait(&completion) == 0 ? SD_OK : sd_fail_errno(err, "waiting for the device");
}

static sd_status time_out(mrt_worker_pool *pool, sd_error *err) {
  MRT_AUTO mrt_job *job = NULL;
  SD_TRY(mrt_worker_pool_submit(pool, "wait_for_completion", NULL, 0, 0.3, &job, err));
  puts("a job that blocks has been given 0.3 s");
  const sd_error *error = mrt_job_wait(job, SD_NO_DEADLINE) ? mrt_job_error(job) : NULL;
  if (!error || error->status != SD_TIMEOUT)
    return sd_fail(err, SD_FAILED, "the job did not time out");
  printf("the job timed out: %s\n", error->message);
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  static const mrt_signature signature = {"wait_for_completion"};
  SD_TRY(mrt_register_typed(&signature, wait_for_completion, NULL, err));
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  options.make_host = mrt_fork_host_new;
  // The worker's own timer is the only one, as it was upstream.
  options.backstop_s = options.start_timeout_s = INFINITY;
  MRT_AUTO mrt_worker_pool *pool = NULL;
  SD_TRY(mrt_worker_pool_new(&options, &pool, err));
  sd_status status = time_out(pool, err);
  mrt_worker_pool_shutdown(pool);
  return status;
}

MRT_WORKLOAD("watchdog-starved", "A job with a short timeout blocks in a native call", run, NULL)
