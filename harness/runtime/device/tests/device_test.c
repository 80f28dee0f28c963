#include "runtime/device/memory.h"
#include "testing/fork.h"

SD_TEST(device_names_are_read_strictly) {
  static const struct {
    const char *text;
    DLDeviceType type; // 0: refused
    int index;
  } rows[] = {{"cpu", kDLCPU, 0},
              {"opencl", kDLOpenCL, 0},
              {"opencl:3", kDLOpenCL, 3},
              {""},
              {"gpu"},
              {"cpus"},
              {"opencl:"},
              {"opencl:-1"},
              {"opencl:1x"},
              {"opencl:99999999999999999999"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    DLDevice device;
    sd_error err;
    sd_status status = mrt_device_parse(rows[i].text, &device, &err);
    sd_expect_status(status, rows[i].type ? SD_OK : SD_INVALID);
    if (status == SD_OK)
      sd_expect(device.device_type == rows[i].type && device.device_id == rows[i].index);
  }
  sd_expect(!mrt_devices_forbid_fork());
}

static bool child_finds_no_driver(void *empty_folder) {
  setenv("OCL_ICD_VENDORS", empty_folder, 1);
  DLDevice device = {kDLOpenCL, 0};
  mrt_value exists;
  sd_error err;
  return sd_expect_status(mrt_device_check(device, &err), SD_ABSENT) &&
         sd_expect_contains(err.message, "Install") &&
         mrt_device_attribute(device, MRT_ATTRIBUTE_EXISTS, &exists, &err) == SD_OK &&
         exists.integer == 0 && !mrt_devices_forbid_fork() &&
         mrt_device_check(MRT_CPU, &err) == SD_OK;
}

SD_TEST(without_a_driver_opencl_is_absent_and_the_cpu_works) {
  sd_expect_in_child(child_finds_no_driver, (void *)sd_test_dir());
}

static bool child_stays_faulted(void *unused) {
  mrt_buffer *buffer = NULL;
  sd_error err;
  if (mrt_buffer_new(MRT_CPU, 1, &buffer, &err) != SD_OK || mrt_devices_faulted()) return false;
  mrt_device_fault(MRT_CPU, "the first cause");
  mrt_device_fault(MRT_CPU, "a consequence");
  return mrt_devices_faulted() && mrt_devices_reset(SD_NO_DEADLINE, &err) == SD_DEVICE &&
         mrt_buffer_write(buffer, 0, "x", 1, SD_NO_DEADLINE, &err) == SD_DEVICE &&
         sd_expect_contains(err.message, "the first cause");
}

SD_TEST(a_fault_outlasts_a_reset) { sd_expect_in_child(child_stays_faulted, NULL); }
