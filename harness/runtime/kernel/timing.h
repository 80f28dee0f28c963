// timing.h: the time evaluator, with the procedure and the settings of TVM's.
#pragma once

#include "runtime/device/device.h"
#include "runtime/object/function.h"

enum { MRT_REPEAT_MAX = 1 << 20 };

typedef struct mrt_timing {
  int number;               // calls in a batch, raised until a batch lasts `min_repeat_ms`
  int repeat;               // batches, each giving one result
  int min_repeat_ms;        // 0 leaves the number alone
  int zero_limit;           // batches that may read as zero before zero is accepted
  int cooldown_ms;          // a pause, which follows
  int repeats_per_cooldown; // each batch whose index is a multiple of this
  size_t flush_bytes;       // copied on the device before each batch, to empty its cache
  mrt_function *prepare;    // called with the same arguments before each repeat; may be NULL
} mrt_timing;

#define MRT_TIMING_DEFAULT                                                                         \
  ((mrt_timing){.number = 3, .repeat = 1, .zero_limit = 100, .repeats_per_cooldown = 1})

// Refuses settings that the functions below would.
SD_MUST_USE sd_status mrt_timing_check(const mrt_timing *timing, sd_error *err);

// Calls `function` once untimed, then times it on the current stream of `device`, and stores
// timing->repeat mean seconds per call in `seconds`. Leaves the raised number in `timing`. The
// deadline ends waits for the device and is checked between batches.
SD_MUST_USE sd_status mrt_time_function(mrt_function *function, DLDevice device, mrt_timing *timing,
                                        const mrt_value *args, size_t count, sd_deadline deadline,
                                        double *seconds, sd_error *err);

// The same as a function, which takes the arguments of `function` and returns a blob of doubles.
// Retains `function` and timing.prepare. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_time_evaluator_new(mrt_function *function, DLDevice device,
                                             mrt_timing timing, mrt_function **out, sd_error *err);

// Sorts `seconds`, of which there is at least one, and returns their median.
double mrt_median(double *seconds, size_t count);
