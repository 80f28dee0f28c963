// jobs.h: functions for workers to run, well and badly, and pools on each host to run them in.
#pragma once

#include <sys/types.h>

#include "runtime/workers/pool.h"

// Memory that the test shares with every worker.
typedef struct noticeboard {
  atomic_int worker, parent, child; // of the latest "hold" or "start_child"
  atomic_bool let_go;
  atomic_int starts;
} noticeboard;
extern noticeboard *board;

// Clears the board, registers the functions, and runs `check` with each host, with and without a
// supervisor where that can fork safely.
void for_each_host(void (*check)(mrt_worker_pool_options options));

void end_pool(mrt_worker_pool *pool);
SD_DEFINE_AUTO(mrt_worker_pool, end_pool)

// These return NULL, or 0, after a failed check.
mrt_worker_pool *make_pool(const mrt_worker_pool_options *options);
mrt_job *submit(mrt_worker_pool *pool, const char *function, mrt_value argument, double timeout_s);
// Waits for the job, and returns its status.
sd_status finish(mrt_job *job);
pid_t ask_pid(mrt_worker_pool *pool);

// Drives the job's pool until the number is not 0.
bool wait_for_notice(mrt_job *job, const atomic_int *number);
// Waits until the process is gone, or is only waiting to be reaped.
bool wait_for_death(pid_t pid);
