// worker.h: the worker's side of a pool, as a state machine without I/O, clock or threads.
// worker_process.h runs it in a process; a fuzzer runs it in memory.
#pragma once

#include "runtime/object/function.h"
#include "runtime/workers/message.h"

// A request is an array: the name of a registered function (or null for none), the array of its
// arguments, and then the names of any functions that must exist once it has returned.
enum { MRT_REQUEST_FUNCTION, MRT_REQUEST_ARGUMENTS, MRT_REQUEST_REQUIRED };

typedef struct mrt_worker mrt_worker;

// Takes bytes for the pool. Calls never overlap, but may come from any thread.
typedef void mrt_worker_send(void *context, sd_bytes bytes);

// NULL when memory runs out.
mrt_worker *mrt_worker_new(mrt_worker_send *send, void *context);
// No run may be executing. Accepts NULL.
void mrt_worker_free(mrt_worker *worker);

// Takes bytes from the pool. Call it and mrt_worker_next_run from one thread.
SD_MUST_USE sd_status mrt_worker_receive(mrt_worker *worker, sd_bytes bytes, sd_error *err);

typedef struct mrt_run {
  uint64_t serial;
  double timeout_s; // INFINITY for none
} mrt_run;

// Starts the next run, which the caller must then execute. SD_NEED_MORE if none has arrived, and
// SD_CLOSED if the pool has asked this worker to exit.
SD_MUST_USE sd_status mrt_worker_next_run(mrt_worker *worker, mrt_run *out, sd_error *err);

// Calls the run's function, for as long as that takes, and tells the pool. Any thread may call.
void mrt_worker_execute(mrt_worker *worker, mrt_run run, sd_deadline deadline);

// Tells the pool that the run is late, unless it has just ended. Any thread may call.
void mrt_worker_time_out(mrt_worker *worker, mrt_run run);

// The next two are for a job's function, on the thread that called it.

// Asks for a new process in place of this one once the job has ended. Outside a job, does nothing.
void mrt_worker_retire(void);

// An array, borrowed, in which jobs keep objects for as long as this worker lives. NULL outside a
// job.
mrt_array *mrt_worker_store(void);
