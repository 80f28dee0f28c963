// contest.h: picks the fastest of a few functions within this process, as a compiler does when it
// has several lowerings of one operator. Candidates that may crash or hang belong in a runner.
#pragma once

#include "runtime/kernel/timing.h"
#include "runtime/object/tensor.h"

typedef struct mrt_contest {
  DLDevice device;
  const mrt_layout *arguments; // tensors that are allocated, filled at random and shared by all
  size_t argument_count;
  mrt_timing timing;
} mrt_contest;

typedef struct mrt_entrant {
  const char *name;
  mrt_function *function; // borrowed
  double seconds;         // its fastest repeat, if it did not fail
  sd_error error;         // with status SD_OK, or why it failed and on what arguments
} mrt_entrant;

// Times each entrant on the current stream and fills in its result; one that fails does not stop
// the rest. *winner is NULL if all failed. Nothing that it allocated outlives the call.
SD_MUST_USE sd_status mrt_contest_run(const mrt_contest *contest, mrt_entrant *entrants,
                                      size_t count, sd_deadline deadline, mrt_entrant **winner,
                                      sd_error *err);
