// parallel_sum.h: the parallel kernel of the thread pool's workloads.
#pragma once

#include "runtime/threads/pool.h"

// Sums a series on `pool`, checks the total, and prints a line that starts with `who`.
SD_MUST_USE sd_status run_parallel_sum(mrt_pool *pool, const char *who, sd_error *err);
