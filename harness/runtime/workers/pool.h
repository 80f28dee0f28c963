// pool.h: runs registered functions in worker processes, and survives whatever they do.
// Pools and jobs are objects. A pool with a supervisor may be used from any thread. One without is
// for one thread at a time, and makes progress only inside the calls that wait.
#pragma once

#include "runtime/object/containers.h"
#include "runtime/workers/host.h"

// Durations are seconds, and INFINITY means never.
typedef struct mrt_worker_pool_options {
  const char *name; // the workers are called NAME-A, NAME-B and so on
  size_t workers;
  mrt_host_maker *make_host;
  bool supervised; // a thread of the pool's own keeps jobs moving while the caller does other work

  const char *initializer;     // a function that each worker calls first, or NULL
  mrt_array *initializer_args; // or NULL for none
  const char *const *required; // functions that must exist after that; ends with NULL, or is NULL
  double start_timeout_s;

  double drain_s;    // how long a job that has timed out may go on before its worker is stopped
  double grace_s;    // from SIGTERM to SIGKILL
  double backstop_s; // a worker that is this late with an answer is taken to be frozen
  // Jobs may run twice. One whose worker dies after having run others then gets a second try in a
  // fresh one, in case an earlier job did the damage.
  bool retry_after_death;
} mrt_worker_pool_options;

// One worker, forked by a manager.
mrt_worker_pool_options mrt_worker_pool_defaults(void);

typedef struct mrt_worker_pool mrt_worker_pool;
typedef struct mrt_job mrt_job;

// Borrows `options` for this call only. Workers start when they are needed. On success the caller
// owns one reference in *out, and should shut the pool down before releasing it.
SD_MUST_USE sd_status mrt_worker_pool_new(const mrt_worker_pool_options *options,
                                          mrt_worker_pool **out, sd_error *err);

// Waits until every worker has been started and initialized.
SD_MUST_USE sd_status mrt_worker_pool_start(mrt_worker_pool *pool, sd_deadline deadline,
                                            sd_error *err);

// The same with new workers. Each old one first finishes the job that it has.
SD_MUST_USE sd_status mrt_worker_pool_restart(mrt_worker_pool *pool, sd_deadline deadline,
                                              sd_error *err);

// Fails the jobs that have not ended, and waits until the workers and the supervisor have gone.
// Calling it again does nothing. Accepts NULL.
//
// Otherwise the last release does this, unless that reference was a job's: releasing a job never
// blocks, so the pool is then left for mrt_worker_pools_collect.
void mrt_worker_pool_shutdown(mrt_worker_pool *pool);

// Shuts down and frees the pools that were left in that way. Making a pool calls it, as does exit.
void mrt_worker_pools_collect(void);

// Queues a call of the registered function `function`, with a copy of `args` (see
// mrt_value_encode). The timeout counts from when a worker starts it. On success the caller owns
// one reference in *out, which keeps the pool alive.
SD_MUST_USE sd_status mrt_worker_pool_submit(mrt_worker_pool *pool, const char *function,
                                             const mrt_value *args, size_t count, double timeout_s,
                                             mrt_job **out, sd_error *err);

// Returns whether the job has ended. A job that has not carries on.
SD_MUST_USE bool mrt_job_wait(mrt_job *job, sd_deadline deadline);

// The next two are for a job that has ended, and lend what they return.

// NULL if it succeeded. Otherwise the function's own error, SD_TIMEOUT, SD_CLOSED if its worker
// died, SD_INTERRUPTED if the pool was shut down, or why no worker could be started.
const sd_error *mrt_job_error(const mrt_job *job);
mrt_value mrt_job_result(const mrt_job *job);
