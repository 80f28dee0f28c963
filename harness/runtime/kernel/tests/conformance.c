#include "runtime/kernel/tests/conformance.h"

#include "runtime/kernel/fill.h"
#include "runtime/kernel/timing.h"
#include "runtime/object/census.h"

#include <pthread.h>

#define DEVICE device_under_test

enum { LENGTH = 64 };

bool device_is_present(void) {
  mrt_census_start();
  sd_error err;
  sd_status status = mrt_device_check(DEVICE, &err);
  if (status == SD_ABSENT) sd_test_skip(err.message);
  return status != SD_ABSENT && sd_expect_ok(status, &err);
}

static mrt_stream *new_current_stream(void) {
  mrt_stream *stream = NULL;
  sd_error err;
  sd_expect_ok(mrt_stream_new(DEVICE, &stream, &err), &err);
  sd_expect_ok(mrt_stream_set(DEVICE, stream, &err), &err);
  return stream;
}

// For comparing only.
static void *current_stream(void *unused) {
  MRT_AUTO mrt_stream *stream = NULL;
  sd_error err;
  sd_expect_ok(mrt_stream_current(DEVICE, &stream, &err), &err);
  return stream;
}

static void *on_another_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  void *result = NULL;
  if (sd_expect_int(pthread_create(&thread, NULL, run, argument), 0)) pthread_join(thread, &result);
  return result;
}

static sd_status scale(mrt_function *kernel, mrt_tensor *values, double factor, int64_t offset,
                       sd_error *err) {
  const mrt_value args[] = {mrt_object_value(values), mrt_float_value(factor),
                            mrt_int_value(offset)};
  return mrt_call(kernel, args, SD_COUNT(args), SD_NO_DEADLINE, NULL, err);
}

static void it_describes_itself(void) {
  mrt_value value;
  sd_error err;
  sd_require_ok(mrt_device_attribute(DEVICE, MRT_ATTRIBUTE_EXISTS, &value, &err), &err);
  sd_expect_int(value.integer, 1);
  sd_require_ok(mrt_device_attribute(DEVICE, MRT_ATTRIBUTE_TOTAL_MEMORY, &value, &err), &err);
  sd_expect(value.kind == MRT_INT && value.integer > 1 << 20);
  sd_require_ok(mrt_device_attribute(DEVICE, (mrt_attribute)999, &value, &err), &err);
  sd_expect_int(value.kind, MRT_NULL);
}

static void every_call_checks_the_index(void) {
  static const int indices[] = {-1, 15, 1 << 20};
  MRT_AUTO mrt_stream *stream = new_current_stream();
  for (size_t i = 0; i < SD_COUNT(indices); i++) {
    DLDevice absent = {DEVICE.device_type, indices[i]};
    mrt_stream *made = NULL;
    mrt_buffer *buffer = NULL;
    mrt_module *module = NULL;
    mrt_timer timer;
    sd_error err;
    sd_expect_status(mrt_stream_new(absent, &made, &err), SD_ABSENT);
    sd_expect_status(mrt_stream_set(absent, stream, &err), SD_ABSENT);
    sd_expect_status(mrt_stream_current(absent, &made, &err), SD_ABSENT);
    sd_expect_status(mrt_stream_sync(absent, NULL, SD_NO_DEADLINE, &err), SD_ABSENT);
    sd_expect_status(mrt_timer_start(&timer, absent, SD_NO_DEADLINE, &err), SD_ABSENT);
    sd_expect_status(mrt_buffer_new(absent, 1, &buffer, &err), SD_ABSENT);
    sd_expect_status(mrt_module_load("/", absent, &module, &err), SD_ABSENT);
    sd_expect_status(mrt_device_reset(absent, SD_NO_DEADLINE, &err), SD_ABSENT);
  }
  sd_expect(current_stream(NULL) == stream);
}

static void bytes_come_back_as_sent_and_within_bounds(void) {
  MRT_AUTO mrt_buffer *buffer = NULL;
  sd_error err;
  sd_require_ok(mrt_buffer_new(DEVICE, 8, &buffer, &err), &err);
  sd_expect_ok(mrt_buffer_write(buffer, 0, "abcdefgh", 8, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_buffer_write(buffer, 5, "XYZ", 3, SD_NO_DEADLINE, &err), &err);
  sd_expect_status(mrt_buffer_write(buffer, 6, "123", 3, SD_NO_DEADLINE, &err), SD_INVALID);
  char text[8] = "";
  sd_expect_status(mrt_buffer_read(buffer, SIZE_MAX, text, 2, SD_NO_DEADLINE, &err), SD_INVALID);
  sd_expect_ok(mrt_buffer_read(buffer, 3, text, 5, SD_NO_DEADLINE, &err), &err);
  sd_expect_text(text, "deXYZ");
}

static void empty_buffers_differ_and_impossible_ones_fail(void) {
  MRT_AUTO mrt_tensor *first = counting_tensor(DEVICE, 0);
  MRT_AUTO mrt_tensor *second = counting_tensor(DEVICE, 0);
  sd_require(first && second);
  sd_expect(first->dl.data && first->dl.data != second->dl.data);
  sd_error err;
  sd_expect_ok(mrt_tensor_copy(first, second, NULL, SD_NO_DEADLINE, &err), &err);
  mrt_buffer *huge = NULL;
  sd_expect_status(mrt_buffer_new(DEVICE, SIZE_MAX, &huge, &err), SD_NO_MEMORY);
}

static void copies_go_to_and_from_the_cpu_and_between_views(void) {
  MRT_AUTO mrt_tensor *host = counting_tensor(MRT_CPU, LENGTH / 2);
  MRT_AUTO mrt_tensor *whole = counting_tensor(DEVICE, LENGTH);
  sd_require(host && whole);
  MRT_AUTO mrt_tensor *low = NULL;
  MRT_AUTO mrt_tensor *high = NULL;
  sd_error err;
  sd_require_ok(mrt_tensor_view(whole->buffer, 0, mrt_tensor_layout(host), &low, &err), &err);
  sd_require_ok(mrt_tensor_view(whole->buffer, host->size, mrt_tensor_layout(host), &high, &err),
                &err);
  sd_expect_ok(mrt_tensor_copy(high, low, NULL, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_tensor_copy(host, high, NULL, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_tensor_copy(low, host, NULL, SD_NO_DEADLINE, &err), &err);
  expect_series(host, (float)LENGTH / 2, 1);
  expect_series(high, 0, 1);
  sd_expect_status(mrt_tensor_copy(low, low, NULL, SD_NO_DEADLINE, &err), SD_INVALID);
  sd_expect_status(mrt_tensor_copy(host, whole, NULL, SD_NO_DEADLINE, &err), SD_INVALID);
}

static void *release_there(void *object) {
  mrt_release(object);
  return NULL;
}

static void *select_there(void *stream) {
  sd_error err;
  sd_expect_ok(mrt_stream_set(DEVICE, stream, &err), &err);
  return current_stream(NULL);
}

static void each_thread_has_its_own_current_stream(void) {
  MRT_AUTO mrt_stream *other = new_current_stream();
  MRT_AUTO mrt_stream *stream = new_current_stream();
  sd_expect(on_another_thread(select_there, other) == other);
  sd_expect(on_another_thread(current_stream, NULL) == NULL);
  sd_expect(current_stream(NULL) == stream);
  sd_expect(select_there(NULL) == NULL);
}

static void freeing_or_resetting_makes_the_default_current(void) {
  mrt_release(new_current_stream());
  sd_expect(current_stream(NULL) == NULL);
  on_another_thread(release_there, new_current_stream());
  sd_expect(current_stream(NULL) == NULL);
  MRT_AUTO mrt_stream *stream = new_current_stream();
  sd_error err;
  sd_expect_ok(mrt_devices_reset(SD_NO_DEADLINE, &err), &err);
  sd_expect(current_stream(NULL) == NULL);
  sd_expect(select_there(stream) == stream);
}

// More launches than a queue holds, and the result depends on their order.
static void a_stream_keeps_order_and_what_its_work_uses(void) {
  MRT_AUTO mrt_stream *stream = new_current_stream();
  mrt_function *kernel = load_function(conformance_kernels(), DEVICE, "scale");
  mrt_tensor *values = counting_tensor(DEVICE, LENGTH);
  MRT_AUTO mrt_tensor *result = counting_tensor(DEVICE, LENGTH);
  sd_require(kernel && values && result);
  sd_error err;
  for (int i = 0; i < 1100; i++) sd_require_ok(scale(kernel, values, 1, 1, &err), &err);
  sd_expect_ok(scale(kernel, values, -0.5, 3, &err), &err);
  sd_expect_ok(mrt_tensor_copy(values, result, NULL, SD_NO_DEADLINE, &err), &err);
  mrt_release(values);
  mrt_release(kernel);
  expect_series(result, -547, -0.5F);
}

static void a_repeated_call_runs_exactly_that_often(void) {
  MRT_AUTO mrt_function *kernel = load_function(conformance_kernels(), DEVICE, "scale");
  MRT_AUTO mrt_tensor *values = counting_tensor(DEVICE, LENGTH);
  sd_require(kernel && values);
  const mrt_value args[] = {mrt_object_value(values), mrt_float_value(1), mrt_int_value(1)};
  sd_error err;
  sd_expect_ok(mrt_call_repeatedly(kernel, args, 3, 0, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_call_repeatedly(kernel, args, 3, 5, SD_NO_DEADLINE, &err), &err);
  expect_series(values, 5, 1);
  MRT_AUTO mrt_stream *stream = new_current_stream();
  sd_expect_ok(mrt_call_repeatedly(kernel, args, 3, 7, SD_NO_DEADLINE, &err), &err);
  expect_series(values, 12, 1);
}

// Lengthens the kernel until it is still running when the launch has returned.
static void a_launch_returns_before_its_kernel_ends(void) {
  MRT_AUTO mrt_stream *stream = new_current_stream();
  MRT_AUTO mrt_function *kernel = load_function(conformance_kernels(), DEVICE, "churn");
  MRT_AUTO mrt_tensor *values = counting_tensor(DEVICE, 1);
  sd_require(kernel && values);
  sd_error err;
  sd_status status = SD_OK;
  for (int64_t rounds = 1 << 16; status == SD_OK && rounds < INT32_MAX; rounds *= 2) {
    const mrt_value args[] = {mrt_object_value(values), mrt_int_value(rounds)};
    sd_require_ok(mrt_call(kernel, args, SD_COUNT(args), SD_NO_DEADLINE, NULL, &err), &err);
    status = mrt_stream_sync(DEVICE, stream, sd_deadline_in(0), &err);
  }
  sd_expect_status(status, SD_TIMEOUT);
  sd_expect_ok(mrt_stream_sync(DEVICE, stream, sd_deadline_in(sd_test_seconds(60)), &err), &err);
  expect_series(values, 2, 0);
}

static void timers_count_the_devices_work_only(void) {
  MRT_AUTO mrt_stream *stream = new_current_stream();
  MRT_AUTO mrt_function *kernel = load_function(conformance_kernels(), DEVICE, "churn");
  MRT_AUTO mrt_tensor *values = counting_tensor(DEVICE, 1);
  sd_require(kernel && values);
  const mrt_value args[] = {mrt_object_value(values), mrt_int_value(10000)};
  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.flush_bytes = 4096;
  double seconds = 0;
  sd_error err;
  int64_t start_ns = sd_now_ns();
  sd_require_ok(mrt_time_function(kernel, DEVICE, &timing, args, 2, SD_NO_DEADLINE, &seconds, &err),
                &err);
  sd_expect(seconds > 0 && seconds * timing.number < sd_seconds_since(start_ns));

  mrt_timer timer;
  sd_require_ok(mrt_timer_start(&timer, DEVICE, SD_NO_DEADLINE, &err), &err);
  sd_require_ok(mrt_timer_stop(&timer, SD_NO_DEADLINE, &seconds, &err), &err);
  sd_expect(seconds == 0);
}

static void bad_modules_and_arguments_fail_and_harm_nothing(void) {
  MRT_AUTO mrt_module *module = NULL;
  sd_error err;
  sd_expect(load_content("junk", sd_bytes_of("no kernel"), DEVICE, &module, &err) != SD_OK);
  sd_expect_contains(err.message, "junk");
  sd_require_ok(load_content("kernels", conformance_kernels(), DEVICE, &module, &err), &err);
  MRT_AUTO mrt_function *kernel = NULL;
  sd_expect_ok(mrt_module_find(module, "absent", SD_NO_DEADLINE, &kernel, &err), &err);
  sd_require(!kernel);
  sd_require_ok(mrt_module_function(module, "scale", SD_NO_DEADLINE, &kernel, &err), &err);
  sd_expect(mrt_call(kernel, NULL, 0, SD_NO_DEADLINE, NULL, &err) != SD_OK);
  sd_expect(scale(kernel, NULL, 1, 1, &err) != SD_OK);
  sd_expect_contains(err.message, "a tensor");
  MRT_AUTO mrt_tensor *values = counting_tensor(DEVICE, LENGTH);
  sd_expect_ok(scale(kernel, values, 2, 1, &err), &err);
  expect_series(values, 1, 2);
}

static void a_module_takes_a_slot_while_a_function_of_it_lives(void) {
  mrt_module_set_slots(1);
  mrt_function *kernel = load_function(conformance_kernels(), DEVICE, "scale");
  mrt_release(load_function(conformance_kernels(), DEVICE, "churn")); // the same module
  MRT_AUTO mrt_module *second = NULL;
  sd_error err;
  sd_expect_status(load_content("second", conformance_kernels(), DEVICE, &second, &err), SD_LIMIT);
  mrt_release(kernel);
  sd_expect_ok(load_content("second", conformance_kernels(), DEVICE, &second, &err), &err);
  mrt_module_set_slots(MRT_MODULE_SLOTS_DEFAULT);
}

static void a_random_fill_is_the_same_as_on_the_cpu(void) {
  MRT_AUTO mrt_tensor *here = counting_tensor(DEVICE, LENGTH);
  MRT_AUTO mrt_tensor *host = counting_tensor(MRT_CPU, LENGTH);
  sd_require(here && host);
  uint8_t bytes[LENGTH * sizeof(float)];
  sd_error err;
  sd_expect_ok(mrt_random_fill(here, 5, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_random_fill(host, 5, SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_tensor_read(here, bytes, sizeof bytes, SD_NO_DEADLINE, &err), &err);
  sd_expect_int(memcmp(bytes, host->dl.data, sizeof bytes), 0);
}

#define CASES(X)                                                                                   \
  X(it_describes_itself)                                                                           \
  X(every_call_checks_the_index)                                                                   \
  X(bytes_come_back_as_sent_and_within_bounds)                                                     \
  X(empty_buffers_differ_and_impossible_ones_fail)                                                 \
  X(copies_go_to_and_from_the_cpu_and_between_views)                                               \
  X(each_thread_has_its_own_current_stream)                                                        \
  X(freeing_or_resetting_makes_the_default_current)                                                \
  X(a_stream_keeps_order_and_what_its_work_uses)                                                   \
  X(a_repeated_call_runs_exactly_that_often)                                                       \
  X(a_launch_returns_before_its_kernel_ends)                                                       \
  X(timers_count_the_devices_work_only)                                                            \
  X(bad_modules_and_arguments_fail_and_harm_nothing)                                               \
  X(a_module_takes_a_slot_while_a_function_of_it_lives)                                            \
  X(a_random_fill_is_the_same_as_on_the_cpu)

static void run_case(void (*body)(void)) {
  if (!device_is_present()) return;
  body();
  sd_expect_int(mrt_census_count(NULL), 0);
}

#define X(name)                                                                                    \
  static void run_##name(void) { run_case(name); }
CASES(X)
#undef X

void conformance_add_tests(void) {
#define X(name) sd_test_add(#name, run_##name);
  CASES(X)
#undef X
}
