// Workers and a driver that does not survive a fork.
#include <math.h>

#include "runtime/device/memory.h"
#include "runtime/object/registry.h"
#include "runtime/workers/tests/jobs.h"
#include "testing/test.h"

static const DLDevice opencl = {kDLOpenCL, 0};

// A child that had inherited the driver would wait here for threads that it does not have.
static sd_status copy_to_device(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  MRT_AUTO mrt_buffer *buffer = NULL;
  SD_TRY(mrt_buffer_new(opencl, 4, &buffer, err));
  return mrt_buffer_write(buffer, 0, "data", 4, SD_NO_DEADLINE, err);
}

SD_TEST(only_a_manager_forks_workers_once_the_driver_has_started) {
  static const mrt_signature signature = {"copy_to_device", {{"unused", MRT_INT}}};
  sd_error err;
  sd_require_ok(mrt_register_typed(&signature, copy_to_device, NULL, &err), &err);
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  SD_AUTO(mrt_worker_pool) *managed = make_pool(&options);
  options.make_host = mrt_fork_host_new;
  SD_AUTO(mrt_worker_pool) *direct = make_pool(&options);

  sd_status status = mrt_device_check(opencl, &err);
  if (status == SD_ABSENT) sd_test_skip(err.message);
  if (status == SD_ABSENT || !sd_expect_ok(status, &err)) return;

  MRT_AUTO mrt_job *served = submit(managed, "copy_to_device", mrt_int_value(0), INFINITY);
  sd_expect_status(finish(served), SD_OK);
  MRT_AUTO mrt_job *refused = submit(direct, "copy_to_device", mrt_int_value(0), INFINITY);
  if (sd_expect_status(finish(refused), SD_INVALID))
    sd_expect_contains(mrt_job_error(refused)->message, "before the first use of the device");
}
