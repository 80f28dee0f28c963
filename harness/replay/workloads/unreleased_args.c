#include <math.h>

#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"
#include "runtime/rpc/daemon.h"

static const sd_option options[] = {
    {"fail-first", SD_OPTION_FLAG, .help = "Have job 1 fail after it has made its arrays"},
    {0},
};

// Workers take jobs in rotation, so job 1 goes to runner-A and job 2 to runner-B.
static sd_status measure_in_turn(const sd_address *tracker, mrt_trial trials[2], sd_error *err) {
  mrt_runner_options runner_options = vector_runner_options();
  runner_options.route = MRT_VIA_TRACKER;
  runner_options.address = *tracker;
  runner_options.key = "board";
  runner_options.pool.workers = 2;
  runner_options.timeout_s = runner_options.device_wait_s = INFINITY;
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(&runner_options, &runner, err));
  SD_TRY(mrt_runner_start(runner, SD_NO_DEADLINE, err));
  for (int job = 1; job <= 2; job++) {
    mrt_trial *trial = &trials[job - 1];
    SD_TRY(mrt_runner_run(runner, trial, 1, NULL, err));
    printf("job %d: %s\n", job, mrt_outcome_name(trial->outcome));
    SD_TRY(expect_outcome(trial, trial->entry ? MRT_RUN_ERROR : MRT_MEASURED, err));
  }
  return SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  MRT_AUTO_DAEMON tracker = {0};
  MRT_AUTO_DAEMON server = {0};
  MRT_AUTO_DAEMON bystander = {0};
  SD_TRY(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &tracker, err));
  SD_TRY(mrt_daemon_start_server(&(mrt_server_options){.key = "board", .tracker = &tracker.address},
                                 &server, err));
  // It has nothing to do with these jobs, and polls the tracker all the while.
  SD_TRY(mrt_daemon_start_server(&(mrt_server_options){.key = "other", .tracker = &tracker.address},
                                 &bystander, err));
  const char *defines[] = {"SCALE=2", NULL};
  mrt_trial trials[] = {{vector_kernels, defines}, {vector_kernels, defines}};
  if (sd_option_given(arguments, "fail-first")) trials[0].entry = "refuse";
  sd_status status = build_all(trials, SD_COUNT(trials), err);
  if (status == SD_OK) status = measure_in_turn(&tracker.address, trials, err);
  mrt_trials_clear(trials, SD_COUNT(trials));
  return status;
}

MRT_WORKLOAD("unreleased-args", "Two workers measure in turn on one device, through a tracker", run,
             options)
