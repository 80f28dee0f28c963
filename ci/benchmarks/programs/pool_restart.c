// usage: pool_restart managed|direct WORKERS ROUNDS
// Prints the seconds of each round: from asking for a restart until every new worker has run a job.
#include <math.h>

#include "base/text.h"
#include "runtime/object/registry.h"
#include "runtime/workers/pool.h"

static sd_status do_nothing(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return SD_OK;
}

static sd_status run_round(mrt_worker_pool *pool, size_t workers, sd_error *err) {
  SD_TRY(mrt_worker_pool_restart(pool, SD_NO_DEADLINE, err));
  // Workers take jobs in rotation.
  for (size_t i = 0; i < workers; i++) {
    MRT_AUTO mrt_job *job = NULL;
    SD_TRY(mrt_worker_pool_submit(pool, "do_nothing", NULL, 0, INFINITY, &job, err));
    if (!mrt_job_wait(job, SD_NO_DEADLINE) || mrt_job_error(job))
      return sd_fail(err, SD_FAILED, "a job failed");
  }
  return SD_OK;
}

static sd_status run(char **argv, sd_error *err) {
  static const mrt_signature signature = {"do_nothing"};
  SD_TRY(mrt_register_typed(&signature, do_nothing, NULL, err));
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  if (strcmp(argv[1], "direct") == 0) options.make_host = mrt_fork_host_new;
  options.workers = strtoul(argv[2], NULL, 10);
  options.initializer = "do_nothing";
  MRT_AUTO mrt_worker_pool *pool = NULL;
  SD_TRY(mrt_worker_pool_new(&options, &pool, err));
  SD_TRY(mrt_worker_pool_start(pool, SD_NO_DEADLINE, err));
  for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--) {
    int64_t start_ns = sd_now_ns();
    SD_TRY(run_round(pool, options.workers, err));
    printf("%.9f\n", sd_seconds_since(start_ns));
  }
  return SD_OK;
}

int main(int argc, char **argv) {
  sd_error err;
  if (argc != 4) return 2;
  if (run(argv, &err) == SD_OK) return 0;
  sd_print_error(argv[0], &err);
  return 1;
}
