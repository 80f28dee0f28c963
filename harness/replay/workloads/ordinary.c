// Belongs to no mode. Nothing goes wrong in it, so a defect shows only when `fuzz job` adds a
// fault.
#include <math.h>

#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"

enum { CANDIDATES = 2 };

static const sd_option run_options[] = {
    {"build-only", SD_OPTION_FLAG, .help = "Measure nothing"},
    {0},
};

static sd_status build(mrt_trial trials[CANDIDATES], sd_error *err) {
  mrt_builder_options options = quick_builder_options();
  options.timeout_s = 2;
  options.pool.drain_s = 0;
  options.pool.grace_s = 0.1;
  // The worker's own timer is the only one, as it is in TVM.
  options.pool.backstop_s = INFINITY;
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(&options, &builder, err));
  return mrt_builder_build(builder, trials, CANDIDATES, NULL, err);
}

static sd_status measure(mrt_trial *trial, sd_error *err) {
  mrt_runner_options options = vector_runner_options();
  options.pool.make_host = mrt_managed_host_new;
  options.pool.supervised = true;
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(&options, &runner, err));
  return mrt_runner_run(runner, trial, 1, NULL, err);
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  const char *defines[] = {"SCALE=2", NULL};
  mrt_trial trials[CANDIDATES] = {{vector_kernels, defines}, {vector_kernels, defines}};
  sd_status status = build(trials, err);
  for (mrt_trial *trial = trials; trial < trials + CANDIDATES; trial++) {
    if (status == SD_OK && !sd_option_given(arguments, "build-only")) status = measure(trial, err);
    puts(mrt_outcome_name(trial->outcome));
    mrt_trials_clear(trial, 1);
  }
  return status;
}

MRT_WORKLOAD("ordinary", "Build two good candidates, and give each a runner of its own", run,
             run_options)
