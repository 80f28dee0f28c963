#include "runtime/object/function.h"

#include <assert.h>

static void function_destroy(mrt_object *object) {
  mrt_release(((mrt_function *)object)->environment);
}

const mrt_type mrt_function_type = {.name = "function", .destroy = function_destroy};

sd_status mrt_function_new(mrt_code *code, void *environment, mrt_function **out, sd_error *err) {
  mrt_function *function = mrt_object_new(&mrt_function_type, sizeof *function);
  *out = function;
  if (!function) return sd_fail(err, SD_NO_MEMORY, "out of memory making a function");
  function->code = code;
  function->environment = mrt_retain(environment);
  return SD_OK;
}

sd_status mrt_call(mrt_function *function, const mrt_value *args, size_t count,
                   sd_deadline deadline, mrt_value *result, sd_error *err) {
  mrt_invocation call = {function->environment, args, count, deadline};
  mrt_value returned = mrt_null_value();
  sd_status status = function->code(&call, &returned, err);
  assert(returned.kind != MRT_TEXT && returned.kind != MRT_BYTES);
  if (status != SD_OK || !result) mrt_value_clear(&returned);
  if (result) *result = returned;
  return status;
}

sd_status mrt_call_repeatedly(mrt_function *function, const mrt_value *args, size_t count,
                              size_t times, sd_deadline deadline, sd_error *err) {
  if (function->reruns && times > 0) {
    MRT_AUTO_VALUE mrt_value discarded = mrt_null_value();
    mrt_invocation call = {function->environment, args, count, deadline, times - 1};
    return function->code(&call, &discarded, err);
  }
  for (; times > 0; times--) SD_TRY(mrt_call(function, args, count, deadline, NULL, err));
  return SD_OK;
}
