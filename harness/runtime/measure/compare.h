// compare.h: whether a kernel's output is what it should be.
#pragma once

#include "runtime/object/tensor.h"

// Both are dense tensors of `dtype`, of the same size. A float32 or float64 may be off by
// `tolerance` times (1 + |expected|), and a NaN matches a NaN. Other types must be equal. SD_FAILED
// names the first element that is wrong, and says how many are.
SD_MUST_USE sd_status mrt_compare_output(DLDataType dtype, sd_bytes got, sd_bytes expected,
                                         double tolerance, sd_error *err);
