#include "runtime/kernel/builtins.h"

#include "runtime/device/stream.h"
#include "runtime/kernel/fill.h"
#include "runtime/kernel/timing.h"
#include "runtime/object/module.h"
#include "runtime/object/registry.h"

#include <limits.h>

#define EVALUATOR_NAME "runtime.RPCTimeEvaluator"

enum {
  MODULE,
  FUNCTION_NAME,
  DEVICE_TYPE,
  DEVICE_INDEX,
  NUMBER,
  REPEAT,
  MIN_REPEAT_MS,
  ZERO_LIMIT,
  COOLDOWN_MS,
  REPEATS_PER_COOLDOWN,
  FLUSH_BYTES,
  PREPROCESSOR,
  EVALUATOR_ARGUMENTS
};

static const mrt_signature evaluator_signature = {
    EVALUATOR_NAME,
    {{"module", MRT_OBJECT, &mrt_module_type, .nullable = true},
     {"function name", MRT_TEXT},
     {"device type", MRT_INT},
     {"device index", MRT_INT},
     {"number", MRT_INT},
     {"repeat", MRT_INT},
     {"min_repeat_ms", MRT_INT},
     {"limit on zero times", MRT_INT},
     {"cool-down ms", MRT_INT},
     {"repeats per cool-down", MRT_INT},
     {"cache flush bytes", MRT_INT},
     {"preprocessor", MRT_TEXT}}};

static sd_status make_evaluator(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const mrt_value *args = call->args;
  int numbers[EVALUATOR_ARGUMENTS] = {0};
  for (size_t i = DEVICE_TYPE; i <= FLUSH_BYTES; i++) {
    if (args[i].integer < 0 || args[i].integer > INT_MAX)
      return sd_fail(err, SD_INVALID, "the time evaluator's %s must be from 0 to %d, not %jd",
                     evaluator_signature.parameters[i].name, INT_MAX, (intmax_t)args[i].integer);
    numbers[i] = (int)args[i].integer;
  }
  mrt_module *module = MRT_VALUE_AS(mrt_module, args[MODULE]);
  MRT_AUTO mrt_function *function = NULL;
  MRT_AUTO mrt_function *prepare = NULL;
  SD_TRY(module
             ? mrt_module_function(module, args[FUNCTION_NAME].text, call->deadline, &function, err)
             : mrt_registry_get(args[FUNCTION_NAME].text, &function, err));
  if (*args[PREPROCESSOR].text) SD_TRY(mrt_registry_get(args[PREPROCESSOR].text, &prepare, err));
  mrt_timing timing = {.number = numbers[NUMBER],
                       .repeat = numbers[REPEAT],
                       .min_repeat_ms = numbers[MIN_REPEAT_MS],
                       .zero_limit = numbers[ZERO_LIMIT],
                       .cooldown_ms = numbers[COOLDOWN_MS],
                       .repeats_per_cooldown = numbers[REPEATS_PER_COOLDOWN],
                       .flush_bytes = (size_t)numbers[FLUSH_BYTES],
                       .prepare = prepare};
  DLDevice device = {(DLDeviceType)numbers[DEVICE_TYPE], numbers[DEVICE_INDEX]};
  mrt_function *evaluator = NULL;
  SD_TRY(mrt_time_evaluator_new(function, device, timing, &evaluator, err));
  *result = mrt_object_value(evaluator);
  return SD_OK;
}

// Fills in the arguments that older releases of TVM do not send, then calls the typed function.
static sd_status accept_any_release(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  static const size_t sent_from_count[EVALUATOR_ARGUMENTS] = {
      [ZERO_LIMIT] = 11, [COOLDOWN_MS] = 10, [REPEATS_PER_COOLDOWN] = 10, [FLUSH_BYTES] = 12};
  if (call->count < 8 || call->count == 9 || call->count > EVALUATOR_ARGUMENTS)
    return sd_fail(err, SD_INVALID, EVALUATOR_NAME " takes 8, 10, 11 or 12 arguments, not %zu",
                   call->count);
  mrt_timing usual = MRT_TIMING_DEFAULT;
  mrt_value args[EVALUATOR_ARGUMENTS] = {[ZERO_LIMIT] = mrt_int_value(usual.zero_limit),
                                         [COOLDOWN_MS] = mrt_int_value(usual.cooldown_ms),
                                         [REPEATS_PER_COOLDOWN] =
                                             mrt_int_value(usual.repeats_per_cooldown),
                                         [FLUSH_BYTES] = mrt_int_value(0)};
  const mrt_value *sent = call->args;
  for (size_t i = 0; i < EVALUATOR_ARGUMENTS; i++)
    if (call->count >= sent_from_count[i]) args[i] = *sent++;
  return mrt_call((mrt_function *)call->environment, args, EVALUATOR_ARGUMENTS, call->deadline,
                  result, err);
}

static sd_status random_fill(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  static _Atomic uint64_t fills;
  uint64_t state = atomic_fetch_add(&fills, 1); // so that no two arguments are equal
  return mrt_random_fill((mrt_tensor *)call->args[0].object, sd_random_next(&state), call->deadline,
                         err);
}

static sd_status flush_all_but_first(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  SD_TRY(mrt_device_sync(MRT_CPU, call->deadline, err));
  for (size_t i = 1; i < call->count; i++) {
    const mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, call->args[i]);
    if (tensor) mrt_cache_flush(tensor);
  }
  return SD_OK;
}

static sd_status register_untyped(const char *name, mrt_code *code, void *environment,
                                  sd_error *err) {
  MRT_AUTO mrt_function *function = NULL;
  SD_TRY(mrt_function_new(code, environment, &function, err));
  return mrt_register(name, function, err);
}

sd_status mrt_register_builtins(sd_error *err) {
  static const mrt_signature fills[] = {
      {"tvm.contrib.random.random_fill", {{"tensor", MRT_OBJECT, &mrt_tensor_type}}},
      {"tvm.contrib.random.random_fill_for_measure", {{"tensor", MRT_OBJECT, &mrt_tensor_type}}}};
  for (size_t i = 0; i < SD_COUNT(fills); i++)
    SD_TRY(mrt_register_typed(&fills[i], random_fill, NULL, err));
  MRT_AUTO mrt_function *typed = NULL;
  SD_TRY(mrt_function_new_typed(&evaluator_signature, make_evaluator, NULL, &typed, err));
  SD_TRY(register_untyped(EVALUATOR_NAME, accept_any_release, typed, err));
  return register_untyped("cache_flush_cpu_non_first_arg", flush_all_but_first, NULL, err);
}
