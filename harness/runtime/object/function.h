// function.h: functions, closures and packed calls.
#pragma once

#include "base/deadline.h"
#include "runtime/object/value.h"

// One call in progress. Everything in it is borrowed.
typedef struct mrt_invocation {
  mrt_object *environment;
  const mrt_value *args;
  size_t count;
  sd_deadline deadline; // for any wait that the function makes
  size_t reruns;        // further runs with the same arguments; 0 unless the function `reruns`
} mrt_invocation;

// *result starts as null. What the code leaves there passes to the caller, or is released if the
// code fails.
typedef sd_status mrt_code(const mrt_invocation *call, mrt_value *result, sd_error *err);

// Code with the object that it closes over. A remote function's environment is its handle, which
// keeps the connection open; a kernel's keeps its module loaded.
typedef struct mrt_function {
  mrt_object object;
  mrt_code *code;
  mrt_object *environment;
  bool reruns; // the code obeys mrt_invocation.reruns; its maker may set this before sharing it
} mrt_function;
extern const mrt_type mrt_function_type;

// Retains `environment`, which may be NULL. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_function_new(mrt_code *code, void *environment, mrt_function **out,
                                       sd_error *err);

// Calls `function`, borrowing it and `args`. On success the caller owns *result; on failure it is
// null. A NULL `result` discards it. The deadline bounds waits, not computation.
SD_MUST_USE sd_status mrt_call(mrt_function *function, const mrt_value *args, size_t count,
                               sd_deadline deadline, mrt_value *result, sd_error *err);

// Calls `function` up to `times` times, stopping at a failure, and discards the results. A function
// that `reruns` is entered once, so that a timing loop measures the kernel and not the way to it.
SD_MUST_USE sd_status mrt_call_repeatedly(mrt_function *function, const mrt_value *args,
                                          size_t count, size_t times, sd_deadline deadline,
                                          sd_error *err);
