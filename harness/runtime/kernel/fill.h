// fill.h: preparing tensors for a measurement.
#pragma once

#include "runtime/object/tensor.h"

// Fills any tensor, local or remote, with values that depend only on `seed` and its layout: from 1
// up to 10, so that no kernel meets a zero, a denormal or a NaN; 0 or 1 for booleans.
SD_MUST_USE sd_status mrt_random_fill(mrt_tensor *tensor, uint64_t seed, sd_deadline deadline,
                                      sd_error *err);

// Evicts a local CPU tensor from the processor's caches. Does nothing for any other tensor.
void mrt_cache_flush(const mrt_tensor *tensor);
