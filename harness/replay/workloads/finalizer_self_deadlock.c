#include <math.h>

#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"

// The runner is discarded here, but a trial that failed still refers to its pool.
static sd_status measure_with_own_runner(mrt_trial *trial, mrt_outcome wanted, sd_error *err) {
  mrt_runner_options options = vector_runner_options();
  options.timeout_s = INFINITY;
  options.pool.make_host = mrt_managed_host_new;
  options.pool.supervised = true;
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(&options, &runner, err));
  SD_TRY(mrt_runner_run(runner, trial, 1, NULL, err));
  printf("%s: %s\n", trial->entry, mrt_outcome_name(trial->outcome));
  return expect_outcome(trial, wanted, err);
}

static sd_status measure_both(mrt_trial trials[2], sd_error *err) {
  SD_TRY(build_all(trials, 2, err));
  SD_TRY(measure_with_own_runner(&trials[0], MRT_RUN_ERROR, err));
  mrt_trials_clear(&trials[0], 1);
  return measure_with_own_runner(&trials[1], MRT_MEASURED, err);
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  const char *defines[] = {"SCALE=2", NULL};
  mrt_trial trials[] = {{vector_kernels, defines, "refuse"}, {vector_kernels, defines, "main"}};
  sd_status status = measure_both(trials, err);
  mrt_trials_clear(trials, SD_COUNT(trials));
  return status;
}

MRT_WORKLOAD("finalizer-self-deadlock",
             "A candidate fails, its runner is discarded, and a second runner is made", run, NULL)
