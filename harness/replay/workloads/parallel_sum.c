#include "replay/workloads/parallel_sum.h"

#include <stdatomic.h>
#include <stdio.h>

enum { TERMS = 100000 };

static sd_status sum_share(void *total, const mrt_task *task, sd_error *err) {
  long share = 0;
  for (long term = 1 + task->index; term <= TERMS; term += task->count) share += term;
  atomic_fetch_add((atomic_long *)total, share);
  return SD_OK;
}

sd_status run_parallel_sum(mrt_pool *pool, const char *who, sd_error *err) {
  atomic_long total = 0;
  SD_TRY(mrt_pool_launch(pool, 0, sum_share, &total, err));
  long sum = atomic_load(&total);
  if (sum != (long)TERMS * (TERMS + 1) / 2) return sd_fail(err, SD_FAILED, "wrong sum %ld", sum);
  printf("%s: the parallel sum is %ld\n", who, sum);
  return SD_OK;
}
