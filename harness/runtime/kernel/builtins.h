// builtins.h: the registered functions through which TVM's clients measure.
#pragma once

#include "base/error.h"

// Registers runtime.RPCTimeEvaluator (8, 10, 11 or 12 arguments; the first is a module, or null to
// time a registered function), tvm.contrib.random.random_fill and ..._for_measure, and
// cache_flush_cpu_non_first_arg. Calling it again replaces them.
SD_MUST_USE sd_status mrt_register_builtins(sd_error *err);
