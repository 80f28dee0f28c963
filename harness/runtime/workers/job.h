// job.h: the inside of a job, for the pool and its scheduler. Users see only pool.h.
#pragma once

#include "runtime/workers/pool.h"

struct mrt_job {
  mrt_object object;
  mrt_worker_pool *pool;
  mrt_job *prev, *next; // in the queue
  sd_buffer request;    // a whole message
  double timeout_s;
  int lost_workers;
  bool needs_fresh_worker;
  bool ended;
  mrt_value result;
  sd_error error; // its status is SD_OK unless the job failed
};

// Appends the message that asks a worker for a run. See worker.h for what a request holds.
SD_MUST_USE sd_status mrt_request_encode(const char *function, const mrt_value *args, size_t count,
                                         const char *const *required, double timeout_s,
                                         sd_buffer *out, sd_error *err);
