#include "runtime/kernel/builtins.h"
#include "runtime/kernel/contest.h"
#include "runtime/kernel/tests/fixtures.h"
#include "runtime/object/census.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"

static int calls, preparations;

static sd_status count_call(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  calls++;
  return SD_OK;
}

static sd_status count_preparation(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  preparations++;
  return SD_OK;
}

static sd_status take_a_millisecond(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  sd_sleep_until(sd_deadline_in(1e-3));
  return count_call(call, result, err);
}

static sd_status refuse(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return sd_fail(err, SD_FAILED, "unsupported");
}

static mrt_function *function_of(mrt_code *code) {
  calls = preparations = 0;
  mrt_function *function = NULL;
  sd_error err;
  sd_expect_ok(mrt_function_new(code, NULL, &function, &err), &err);
  return function;
}

SD_TEST(it_warms_up_once_and_prepares_each_repeat) {
  MRT_AUTO mrt_function *function = function_of(take_a_millisecond);
  MRT_AUTO mrt_function *prepare = function_of(count_preparation);
  mrt_timing timing = {
      .number = 2, .repeat = 3, .prepare = prepare, .cooldown_ms = 20, .repeats_per_cooldown = 2};
  double seconds[3];
  sd_error err;
  int64_t start_ns = sd_now_ns();
  sd_require_ok(
      mrt_time_function(function, MRT_CPU, &timing, NULL, 0, SD_NO_DEADLINE, seconds, &err), &err);
  sd_expect_int(calls, 1 + 2 * 3);
  sd_expect_int(preparations, 3);
  double timed = 0;
  for (size_t i = 0; i < SD_COUNT(seconds); i++) {
    sd_expect(seconds[i] >= 1e-3);
    timed += seconds[i] * timing.number;
  }
  sd_expect(sd_seconds_since(start_ns) >= timed + 2 * 20e-3); // the two pauses were not timed
}

SD_TEST(a_batch_grows_until_it_lasts_long_enough) {
  MRT_AUTO mrt_function *function = function_of(count_call);
  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.min_repeat_ms = 10;
  double seconds = 0;
  sd_error err;
  sd_require_ok(
      mrt_time_function(function, MRT_CPU, &timing, NULL, 0, SD_NO_DEADLINE, &seconds, &err), &err);
  sd_expect(seconds * timing.number >= 9.999e-3);
  sd_expect(calls > timing.number);
}

SD_TEST(zero_readings_end_at_the_limit_or_the_deadline) {
  MRT_AUTO mrt_function *function = function_of(count_call);
  MRT_AUTO mrt_stream *stream = NULL;
  sd_error err;
  sd_require_ok(mrt_stream_new(MRT_CPU, &stream, &err), &err);
  sd_require_ok(mrt_stream_set(MRT_CPU, stream, &err), &err);
  mrt_timing timing = {.number = 2, .repeat = 1, .min_repeat_ms = 100, .zero_limit = 5};
  double seconds = 1;
  sd_expect_ok(
      mrt_time_function(function, MRT_CPU, &timing, NULL, 0, SD_NO_DEADLINE, &seconds, &err), &err);
  sd_expect(seconds == 0);
  sd_expect_int(calls, 1 + 2 * 5);
  timing.zero_limit = INT32_MAX;
  sd_expect_status(
      mrt_time_function(function, MRT_CPU, &timing, NULL, 0, sd_deadline_in(0.01), &seconds, &err),
      SD_TIMEOUT);
}

// Asks for an evaluator of "test.counted" with these ints after the name, and calls it.
static sd_status evaluate(const int *numbers, size_t count, const char *preprocessor,
                          size_t *results, sd_error *err) {
  mrt_value args[12] = {mrt_null_value(), mrt_text_value("test.counted")};
  for (size_t i = 0; i < count; i++) args[2 + i] = mrt_int_value(numbers[i]);
  args[2 + count] = mrt_text_value(preprocessor);
  MRT_AUTO_VALUE mrt_value evaluator = {0};
  SD_TRY(mrt_registry_call("runtime.RPCTimeEvaluator", args, count + 3, SD_NO_DEADLINE, &evaluator,
                           err));
  MRT_AUTO mrt_tensor *tensor = counting_tensor(MRT_CPU, 100);
  const mrt_value tensors[] = {mrt_object_value(tensor), mrt_object_value(tensor)};
  MRT_AUTO_VALUE mrt_value times = {0};
  SD_TRY(mrt_call(MRT_VALUE_AS(mrt_function, evaluator), tensors, 2, SD_NO_DEADLINE, &times, err));
  expect_series(tensor, 0, 1);
  *results = MRT_VALUE_AS(mrt_blob, times)->size / sizeof(double);
  return SD_OK;
}

SD_TEST(the_registered_evaluator_takes_every_releases_arguments) {
  static const struct {
    const char *name;
    size_t count;
    int numbers[9];
    const char *preprocessor;
    sd_status status;
  } rows[] = {
      {"0.8", 5, {1, 0, 3, 2, 0}, "", SD_OK},
      {"0.9", 7, {1, 0, 3, 2, 0, 1, 1}, "", SD_OK},
      {"0.10", 8, {1, 0, 3, 2, 0, 0, 1, 1}, "", SD_OK},
      {"0.14", 9, {1, 0, 3, 2, 0, 100, 0, 1, 4096}, "cache_flush_cpu_non_first_arg", SD_OK},
      {"nine arguments", 6, {1, 0, 3, 2, 0, 0}, "", SD_INVALID},
      {"0.9, cool-down never due", 7, {1, 0, 3, 2, 0, 1, 0}, "", SD_INVALID},
      {"no calls", 5, {1, 0, 0, 2, 0}, "", SD_INVALID},
      {"too many repeats", 5, {1, 0, 3, MRT_REPEAT_MAX + 1, 0}, "", SD_INVALID},
      {"negative duration", 5, {1, 0, 3, 2, -1}, "", SD_INVALID},
      {"absent device", 5, {1, 1, 3, 2, 0}, "", SD_ABSENT},
      {"unknown preprocessor", 5, {1, 0, 3, 2, 0}, "absent", SD_NOT_FOUND},
  };
  MRT_AUTO mrt_function *function = function_of(count_call);
  sd_error err;
  sd_require_ok(mrt_register_builtins(&err), &err);
  sd_require_ok(mrt_register("test.counted", function, &err), &err);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    size_t results = 0;
    calls = 0;
    sd_expect_status(evaluate(rows[i].numbers, rows[i].count, rows[i].preprocessor, &results, &err),
                     rows[i].status);
    sd_expect_int(results, rows[i].status == SD_OK ? 2 : 0);
    sd_expect_int(calls, rows[i].status == SD_OK ? 1 + 3 * 2 : 0);
  }
  mrt_registry_clear();
}

SD_TEST(a_contest_survives_failures_and_keeps_no_buffer) {
  mrt_census_start();
  MRT_AUTO mrt_function *bad = function_of(refuse);
  MRT_AUTO mrt_function *first = function_of(count_call);
  MRT_AUTO mrt_function *second = function_of(take_a_millisecond);
  mrt_entrant entrants[] = {{"early", bad}, {"first", first}, {"second", second}, {"last", bad}};
  mrt_contest contest = {MRT_CPU, &(mrt_layout){MRT_FLOAT32, 2, (const int64_t[]){2, 3}}, 1,
                         MRT_TIMING_DEFAULT};
  mrt_entrant *winner = NULL;
  sd_error err;
  sd_require_ok(mrt_contest_run(&contest, entrants, 4, SD_NO_DEADLINE, &winner, &err), &err);
  sd_expect(winner == &entrants[entrants[1].seconds <= entrants[2].seconds ? 1 : 2]);
  sd_expect(entrants[2].error.status == SD_OK && entrants[2].seconds >= 1e-3);
  sd_expect_text(
      entrants[3].error.message,
      "unsupported\n  while timing last\n  while comparing 4 candidates with float32[2,3]");
  sd_expect_int(mrt_census_count(&mrt_buffer_type), 0);
  sd_require_ok(mrt_contest_run(&contest, entrants, 1, SD_NO_DEADLINE, &winner, &err), &err);
  sd_expect(!winner);
}
