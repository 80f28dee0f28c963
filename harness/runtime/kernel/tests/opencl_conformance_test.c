// The suite on the first OpenCL device, and what is particular to OpenCL.
#include "runtime/kernel/tests/conformance.h"
#include "testing/fork.h"

const DLDevice device_under_test = {kDLOpenCL, 0};

// Compiling a kernel leaks in PoCL's C++ parts. An unreleased buffer or queue is still reported.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
  return "leak:libLLVM\nleak:libclang-cpp\nleak:libstdc++\nleak:operator new\n";
}

sd_bytes conformance_kernels(void) {
  static sd_buffer source;
  sd_error err;
  if (source.size == 0)
    sd_expect_ok(sd_read_file(SD_SOURCE_DIR "/harness/runtime/kernel/tests/opencl_kernels.cl",
                              1 << 20, &source, &err),
                 &err);
  return sd_buffer_bytes(&source);
}

static char kernel_cache[PATH_MAX];
static void remove_kernel_cache(void) { sd_remove_tree(kernel_cache); }

__attribute__((constructor)) static void add_suite(void) {
  sd_error err;
  if (!getenv("POCL_CACHE_DIR") && sd_make_temp_dir("pocl-", kernel_cache, &err) == SD_OK) {
    setenv("POCL_CACHE_DIR", kernel_cache, 1);
    atexit(remove_kernel_cache);
  }
  conformance_add_tests();
}

SD_TEST(work_items_cover_the_last_tensor_unless_they_are_given) {
  if (!device_is_present()) return;
  MRT_AUTO mrt_function *kernel = load_function(
      sd_bytes_of("__attribute__((reqd_work_group_size(2, 1, 1)))\n"
                  "kernel void extents(global int *out) {\n"
                  "  for (int axis = 0; axis < 3; axis++) out[axis] = get_global_size(axis);\n"
                  "}\n"),
      device_under_test, "main");
  MRT_AUTO mrt_tensor *out = NULL;
  sd_error err;
  mrt_layout layout = {{kDLInt, 32, 1}, 4, (const int64_t[]){2, 3, 4, 5}};
  sd_require_ok(mrt_tensor_new(device_under_test, layout, &out, &err), &err);
  sd_require(kernel);
  const mrt_value args[] = {mrt_object_value(out), mrt_int_value(7), mrt_int_value(9),
                            mrt_int_value(-1)};
  static const int32_t wanted[][3] = {{6, 4, 6}, {8, 1, 1}, {8, 9, 1}};
  for (size_t given = 0; given < SD_COUNT(wanted); given++) {
    int32_t got[3];
    sd_require_ok(mrt_call(kernel, args, 1 + given, SD_NO_DEADLINE, NULL, &err), &err);
    sd_require_ok(mrt_buffer_read(out->buffer, 0, got, sizeof got, SD_NO_DEADLINE, &err), &err);
    for (size_t axis = 0; axis < 3; axis++) sd_expect_int(got[axis], wanted[given][axis]);
  }
  sd_expect_status(mrt_call(kernel, args, 4, SD_NO_DEADLINE, NULL, &err), SD_INVALID);
}

SD_TEST(a_build_failure_carries_the_compilers_message) {
  if (!device_is_present()) return;
  mrt_module *module = NULL;
  sd_error err;
  sd_bytes source = sd_bytes_of("kernel void f(global int *x) { *x = undeclared_name; }");
  sd_expect_status(load_content("bad.cl", source, device_under_test, &module, &err), SD_FAILED);
  sd_expect_contains(err.message, "undeclared_name");
}

SD_TEST(streams_and_tensors_are_refused_on_the_other_device) {
  if (!device_is_present()) return;
  MRT_AUTO mrt_stream *stream = NULL;
  sd_error err;
  sd_require_ok(mrt_stream_new(device_under_test, &stream, &err), &err);
  sd_expect_status(mrt_stream_set(MRT_CPU, stream, &err), SD_INVALID);
  MRT_AUTO mrt_function *kernel = load_function(conformance_kernels(), device_under_test, "churn");
  MRT_AUTO mrt_tensor *host = counting_tensor(MRT_CPU, 1);
  sd_require(kernel && host);
  const mrt_value args[] = {mrt_object_value(host), mrt_int_value(1)};
  sd_expect_status(mrt_call(kernel, args, 2, SD_NO_DEADLINE, NULL, &err), SD_INVALID);
}

static bool child_is_refused(void *inherited) {
  float value = 0;
  sd_error err;
  bool refused =
      mrt_tensor_read(inherited, &value, sizeof value, SD_NO_DEADLINE, &err) == SD_DENIED;
  mrt_release(inherited);
  return refused && mrt_devices_reset(SD_NO_DEADLINE, &err) == SD_OK;
}

SD_TEST(a_forked_child_is_refused_the_driver_instead_of_hanging) {
  if (!device_is_present()) return;
  sd_expect(mrt_devices_forbid_fork());
  MRT_AUTO mrt_tensor *tensor = counting_tensor(device_under_test, 1);
  sd_require(tensor);
  sd_expect_in_child(child_is_refused, tensor);
  expect_series(tensor, 0, 1);
}
