// trial.h: one candidate on its way through a builder and a runner, and how it ended.
#pragma once

#include "runtime/workers/pool.h"

typedef enum mrt_outcome {
  MRT_PENDING,
  MRT_MEASURED,
  MRT_BUILD_ERROR,
  MRT_BUILD_TIMEOUT,
  MRT_RUN_ERROR,
  MRT_RUN_TIMEOUT,
} mrt_outcome;

// "measured", "build error" and so on.
const char *mrt_outcome_name(mrt_outcome outcome);

// Start from zero and set the first group, which is borrowed. The trial owns the rest.
typedef struct mrt_trial {
  const char *source;
  const char *const *defines; // "NAME=value" or "NAME"; ends with NULL, or is NULL
  const char *entry;          // the function to time; NULL for "main"
  double run_timeout_s;       // 0 for the runner's

  mrt_outcome outcome;
  mrt_blob *artifact; // from the builder, or from the caller for a kernel built elsewhere
  mrt_job *job;       // the one in flight, or else the one that failed

  // Once it has been measured.
  double seconds;     // for one call: the median of the samples
  mrt_blob *samples;  // a double for each repeat, in rising order
  mrt_array *outputs; // a blob for each output that has no expected content
} mrt_trial;

// Why it failed, borrowed; "" if it has not. This is a compiler's or a kernel's text: print it
// through sd_append_printable.
const char *mrt_trial_message(const mrt_trial *trial);

// Releases what the trials own, and leaves them ready to be built again.
void mrt_trials_clear(mrt_trial *trials, size_t count);

// Called on the waiting thread as each trial leaves the builder or the runner, and with NULL about
// five times a second in between. Returning false ends the wait with SD_INTERRUPTED.
typedef struct mrt_progress {
  bool (*report)(void *context, const mrt_trial *trial);
  void *context;
} mrt_progress;

// For the builder and the runner: waits for each pending trial's job, in order, and has `settle`
// read it. A trial that has not failed then drops its job. `progress` may be NULL.
SD_MUST_USE sd_status mrt_trials_await(mrt_trial *trials, size_t count,
                                       void (*settle)(mrt_trial *trial),
                                       const mrt_progress *progress, sd_error *err);
