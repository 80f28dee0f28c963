// Checks a parallel kernel in the tuner, then runs it again in a child that isolates crashes.
#include "base/spawn.h"
#include "replay/workloads/parallel_sum.h"
#include "replay/workloads/workload.h"

#include <sys/prctl.h>

static sd_status measure_in_child(const sd_arguments *arguments, sd_error *err) {
  mrt_pool *pool = mrt_pool_shared();
  mrt_pool_reset(pool, 2); // on one processor the default is no threads at all
  SD_TRY(run_parallel_sum(pool, "tuner", err));

  pid_t child = fork();
  if (child < 0) return sd_fail_errno(err, "forking the measuring child");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return run_parallel_sum(pool, "measuring child", err);
  }
  int wait_status = 0;
  SD_TRY(sd_wait_child(child, SD_NO_DEADLINE, &wait_status, err));
  if (wait_status == 0) return SD_OK;
  return sd_fail(err, SD_FAILED, "the measuring child %s", sd_describe_exit(wait_status).text);
}

MRT_WORKLOAD("fork-thread-pool", "Run a parallel kernel, fork, and run it in the child",
             measure_in_child, NULL)
