// runner.h: checks and times built candidates in worker processes, on a local device or over RPC.
// Use a runner from one thread at a time. Its workers are not restarted between batches.
#pragma once

#include "base/net.h"
#include "runtime/kernel/timing.h"
#include "runtime/measure/trial.h"
#include "runtime/object/tensor.h"
#include "runtime/rpc/transport.h"

enum { MRT_ARGUMENTS_MAX = 64, MRT_RUNNER_TEXT_MAX = 255 };

// One tensor that every candidate is called with. `data` and `expected` are dense, of its size.
typedef struct mrt_argument {
  mrt_layout layout;
  // Its content. NULL has the worker fill it at random; as mrt_random_fill does with the argument's
  // position for a seed, if any argument is an output.
  const void *data;
  bool is_output;       // read back after one call, before the timing
  const void *expected; // what an output must hold; with NULL it is returned in the trial instead
} mrt_argument;

typedef enum mrt_route { MRT_LOCAL, MRT_VIA_SERVER, MRT_VIA_TRACKER } mrt_route;

typedef struct mrt_runner_options {
  mrt_worker_pool_options
      pool;         // one worker for each device; only a tracker has more than one device
  double timeout_s; // for each candidate, from when it has the device
  DLDevice device;
  const mrt_argument *arguments;
  size_t argument_count;
  // A float32 or float64 may be off by this times (1 + |expected|). Other types must be exact.
  double tolerance;
  mrt_timing timing; // `prepare` must be NULL
  bool flush_cache;  // evicts all arguments but the first from the CPU's cache before each repeat

  mrt_route route;
  sd_address address;
  const char *key; // or NULL
  double priority;
  double device_wait_s;           // for a turn on the device
  const mrt_transport *transport; // NULL for TCP. Made before the runner, and outlives it

  // A registered function that takes an artifact and a device and returns a module, to use locally
  // in place of mrt_module_load; or NULL.
  const char *load_function;
} mrt_runner_options;

// The local CPU, with a supervisor, so that measuring goes on while the caller builds.
mrt_runner_options mrt_runner_defaults(void);

typedef struct mrt_runner mrt_runner;

// Copies what it needs of `options`.
SD_MUST_USE sd_status mrt_runner_new(const mrt_runner_options *options, mrt_runner **out,
                                     sd_error *err);
// Fails what is in flight, stops the workers and removes every temporary file. Accepts NULL.
void mrt_runner_free(mrt_runner *runner);
SD_DEFINE_AUTO(mrt_runner, mrt_runner_free)

// Starts the workers now, rather than when they are needed.
SD_MUST_USE sd_status mrt_runner_start(mrt_runner *runner, sd_deadline deadline, sd_error *err);

// Queues a job that reaches the device as a candidate would, and returns its name as a string. It
// shows a missing device or server once, rather than for each candidate. The caller owns *out.
SD_MUST_USE sd_status mrt_runner_ask_device_name(mrt_runner *runner, mrt_job **out, sd_error *err);

// Queues each pending trial that has an artifact, and returns at once.
SD_MUST_USE sd_status mrt_runner_submit(mrt_runner *runner, mrt_trial *trials, size_t count,
                                        sd_error *err);

// Blocks until each submitted trial has its outcome. An artifact that the device cannot load, or
// that lacks the entry function, is a build error.
SD_MUST_USE sd_status mrt_runner_collect(mrt_trial *trials, size_t count,
                                         const mrt_progress *progress, sd_error *err);

// Both of those.
SD_MUST_USE sd_status mrt_runner_run(mrt_runner *runner, mrt_trial *trials, size_t count,
                                     const mrt_progress *progress, sd_error *err);
