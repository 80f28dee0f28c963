// Resets a thread pool while one of its threads is slow to come back for more work.
#include "replay/workloads/parallel_sum.h"
#include "replay/workloads/workload.h"

#include <semaphore.h>

// Makes one legal schedule certain: after its task, the thread gets no processor until the reset
// has nothing left to do but wait for it.
typedef struct slow_thread {
  int looks;
  sem_t may_go_on;
} slow_thread;

static void hold_back(void *context, mrt_pool_point point, int member) {
  slow_thread *slow = context;
  if (point == MRT_POOL_LOOK && ++slow->looks == 2) sem_wait(&slow->may_go_on);
  if (point == MRT_POOL_JOIN) sem_post(&slow->may_go_on);
}

static sd_status run_and_reset(const sd_arguments *arguments, sd_error *err) {
  slow_thread slow = {0};
  sem_init(&slow.may_go_on, 0, 0);
  SD_AUTO(mrt_pool) *pool = NULL;
  SD_TRY(mrt_pool_new(2, &(mrt_pool_hooks){hold_back, &slow}, &pool, err));
  SD_TRY(run_parallel_sum(pool, "two threads", err));
  mrt_pool_reset(pool, 1);
  return run_parallel_sum(pool, "one thread", err);
}

MRT_WORKLOAD("pool-reset-frees-queues", "Reset the thread pool while one of its threads lags",
             run_and_reset, NULL)
