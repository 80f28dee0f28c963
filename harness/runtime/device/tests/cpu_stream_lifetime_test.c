// What is particular to the CPU's streams. kernel/tests has the suite that every device passes.
#include "runtime/device/cpu.h"
#include "runtime/object/census.h"
#include "runtime/object/containers.h"
#include "testing/fork.h"

#include <semaphore.h>

static sem_t gate, passed;

// Waits at the gate, then fails with its argument if that is text.
static sd_status wait_at_gate(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  sem_wait(&gate);
  sem_post(&passed);
  const char *complaint = mrt_value_text(call->args[0]);
  return complaint ? sd_fail(err, SD_FAILED, "%s", complaint) : SD_OK;
}

// Makes a new stream current, with the gate shut.
static mrt_stream *begin(void) {
  mrt_census_start();
  sem_init(&gate, 0, 0);
  sem_init(&passed, 0, 0);
  mrt_stream *stream = NULL;
  sd_error err;
  sd_expect_ok(mrt_stream_new(MRT_CPU, &stream, &err), &err);
  sd_expect_ok(mrt_stream_set(MRT_CPU, stream, &err), &err);
  return stream;
}

static sd_status launch(mrt_value argument, sd_deadline deadline) {
  MRT_AUTO mrt_function *body = NULL;
  MRT_AUTO mrt_function *kernel = NULL;
  sd_error err;
  SD_TRY(mrt_function_new(wait_at_gate, NULL, &body, &err));
  SD_TRY(mrt_cpu_kernel_new(body, &kernel, &err));
  return mrt_call(kernel, &argument, 1, deadline, NULL, &err);
}

SD_TEST(queued_work_keeps_its_arguments_and_the_first_failure_is_reported_once) {
  MRT_AUTO mrt_stream *stream = begin();
  char complaint[] = "first";
  sd_expect_status(launch(mrt_text_value(complaint), SD_NO_DEADLINE), SD_OK);
  sd_expect_status(launch(mrt_text_value("second"), SD_NO_DEADLINE), SD_OK);
  complaint[0] = 'X';
  sd_error err;
  sd_expect_status(mrt_device_sync(MRT_CPU, sd_deadline_in(0.01), &err), SD_TIMEOUT);
  sd_expect_status(mrt_device_reset(MRT_CPU, sd_deadline_in(0), &err), SD_TIMEOUT);
  sem_post(&gate);
  sem_post(&gate);
  sd_expect_status(mrt_stream_sync(MRT_CPU, stream, SD_NO_DEADLINE, &err), SD_FAILED);
  sd_expect_text(err.message, "first");
  sd_expect_int(mrt_census_count(&mrt_string_type), 0);
  sd_expect_ok(mrt_stream_sync(MRT_CPU, stream, SD_NO_DEADLINE, &err), &err);
}

SD_TEST(a_reset_forgets_a_failure) {
  MRT_AUTO mrt_stream *stream = begin();
  sem_post(&gate);
  sd_expect_status(launch(mrt_text_value("failed"), SD_NO_DEADLINE), SD_OK);
  sd_error err;
  sd_expect_ok(mrt_devices_reset(SD_NO_DEADLINE, &err), &err);
  sd_expect_ok(mrt_stream_sync(MRT_CPU, stream, SD_NO_DEADLINE, &err), &err);
}

SD_TEST(a_full_queue_makes_the_caller_wait) {
  MRT_AUTO mrt_stream *stream = begin();
  int queued = 0;
  while (queued < 100000 && launch(mrt_null_value(), sd_deadline_in(0)) == SD_OK) queued++;
  sd_expect(queued > 100 && queued < 100000);
  for (int i = 0; i <= queued; i++) sem_post(&gate);
  sd_expect_status(launch(mrt_null_value(), SD_NO_DEADLINE), SD_OK);
  mrt_release(SD_MOVE(stream));
  int ran = 0;
  sem_getvalue(&passed, &ran);
  sd_expect_int(ran, queued + 1);
}

SD_TEST(work_may_hold_the_last_reference_to_its_own_stream) {
  mrt_stream *stream = begin();
  MRT_AUTO mrt_string *last = mrt_string_new("", 0);
  sd_expect_status(launch(mrt_object_value(stream), SD_NO_DEADLINE), SD_OK);
  sd_expect_status(launch(mrt_object_value(last), SD_NO_DEADLINE), SD_OK);
  mrt_release(stream);
  mrt_release(SD_MOVE(last));
  sem_post(&gate);
  sem_post(&gate);
  sd_deadline patience = sd_deadline_in(sd_test_seconds(30));
  while (mrt_census_count(NULL) > 0 && !sd_deadline_passed(patience))
    sd_sleep_until(sd_deadline_in(0.001));
  sd_expect_int(mrt_census_count(NULL), 0);
}

static bool child_starts_afresh(void *inherited) {
  mrt_stream *current = NULL;
  sd_error err;
  bool refused = mrt_stream_current(MRT_CPU, &current, &err) == SD_OK && !current &&
                 mrt_stream_sync(MRT_CPU, inherited, SD_NO_DEADLINE, &err) == SD_DENIED &&
                 mrt_devices_reset(SD_NO_DEADLINE, &err) == SD_OK;
  mrt_release(inherited);
  if (!SD_CHILD_MAY_START_THREADS) return refused;
  MRT_AUTO mrt_stream *own = begin();
  sem_post(&gate);
  return refused && launch(mrt_text_value("ran"), SD_NO_DEADLINE) == SD_OK &&
         mrt_device_sync(MRT_CPU, SD_NO_DEADLINE, &err) == SD_FAILED;
}

SD_TEST(a_busy_stream_stays_with_the_parent_at_a_fork) {
  MRT_AUTO mrt_stream *stream = begin();
  sem_post(&gate);
  for (int i = 0; i < 3; i++) sd_expect_status(launch(mrt_null_value(), SD_NO_DEADLINE), SD_OK);
  sem_wait(&passed); // the thread has finished starting, which a sanitizer's fork needs
  sd_expect_in_child(child_starts_afresh, stream);
  sem_post(&gate);
  sem_post(&gate);
}
