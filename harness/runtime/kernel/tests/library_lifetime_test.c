// Shared libraries as modules, and the kernel ABI.
#include "runtime/kernel/tests/fixtures.h"
#include "runtime/object/census.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"
#include "testing/fork.h"

static mrt_function *kernel_called(const char *name) {
  return load_function(cpu_kernels(SD_SOURCE_DIR), MRT_CPU, name);
}

static int64_t version_of(mrt_function *entry) {
  mrt_value result = {0};
  sd_error err;
  if (entry) sd_expect_ok(mrt_call(entry, NULL, 0, SD_NO_DEADLINE, &result, &err), &err);
  return result.integer;
}

static bool is_mapped(const char *part_of_name) {
  SD_AUTO_BUFFER maps = {0};
  sd_error err;
  sd_expect_ok(sd_read_file("/proc/self/maps", 1 << 24, &maps, &err), &err);
  return strstr(sd_buffer_text(&maps), part_of_name);
}

SD_TEST(a_replaced_file_gives_new_code_while_the_old_stays_usable) {
  SD_AUTO_BUFFER newer = {0};
  compile_cpu_kernels(SD_SOURCE_DIR, "-DVERSION=2", &newer);
  mrt_function *first = kernel_called("main");
  mrt_function *second = load_function(sd_buffer_bytes(&newer), MRT_CPU, "__tvm_main__");
  sd_expect_int(version_of(first), 1);
  sd_expect_int(version_of(second), 2);
  sd_expect(is_mapped(sd_test_dir()) && is_mapped("memfd:kernels"));
  mrt_release(first);
  sd_expect(!is_mapped(sd_test_dir()));
  sd_expect_int(version_of(second), 2);
  mrt_release(second);
  sd_expect(!is_mapped("memfd:kernels"));
}

SD_TEST(a_library_that_cannot_unload_never_stands_in_for_a_later_one) {
  SD_AUTO_BUFFER sticky = {0};
  compile_cpu_kernels(SD_SOURCE_DIR, "-Wl,-z,nodelete", &sticky);
  SD_AUTO_BUFFER newer = {0};
  compile_cpu_kernels(SD_SOURCE_DIR, "-DVERSION=2", &newer);
  mrt_release(load_function(sd_buffer_bytes(&sticky), MRT_CPU, "main")); // keeps the file's name
  mrt_release(load_function(sd_buffer_bytes(&sticky), MRT_CPU, "main")); // and a copy's name
  MRT_AUTO mrt_function *entry = load_function(sd_buffer_bytes(&newer), MRT_CPU, "main");
  sd_expect_int(version_of(entry), 2);
}

SD_TEST(unusable_libraries_are_refused_with_the_reason) {
  static const struct {
    const char *option, *reason;
  } rows[] = {{"-DTVMFFIFunctionCall=never_defined", "undefined symbol: never_defined"},
              {"-D__tvm_ffi__library_ctx=__tvm_main__", "TVM 0.21 or earlier"},
              {"-D__tvm_ffi__library_ctx=__tvm_ffi__library_bin", "embeds other modules"}};
  mrt_module *module = NULL;
  sd_error err;
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO_BUFFER library = {0};
    compile_cpu_kernels(SD_SOURCE_DIR, rows[i].option, &library);
    sd_expect_status(load_content("bad.so", sd_buffer_bytes(&library), MRT_CPU, &module, &err),
                     SD_INVALID);
    sd_expect_contains(err.message, rows[i].reason);
  }
  sd_bytes cut = {cpu_kernels(SD_SOURCE_DIR).data, 5000};
  sd_expect_status(load_content("cut.so", cut, MRT_CPU, &module, &err), SD_INVALID);
  sd_expect_contains(err.message, "cut short");
  sd_expect_status(mrt_module_load(sd_test_dir(), MRT_CPU, &module, &err), SD_INVALID);
  sd_expect_status(mrt_module_load("/no/such.so", MRT_CPU, &module, &err), SD_NOT_FOUND);
}

SD_TEST(values_cross_the_abi_both_ways) {
  MRT_AUTO mrt_function *echo = kernel_called("echo");
  sd_require(echo);
  const mrt_value scalars[] = {mrt_int_value(-3),
                               mrt_bool_value(true),
                               mrt_float_value(2.5),
                               {MRT_DEVICE, .device = {kDLOpenCL, 2}},
                               {MRT_HANDLE, .handle = echo}};
  mrt_value result;
  sd_error err;
  for (size_t i = 0; i < SD_COUNT(scalars); i++) {
    sd_require_ok(mrt_call(echo, &scalars[i], 1, SD_NO_DEADLINE, &result, &err), &err);
    sd_expect(result.kind == scalars[i].kind && result.integer == scalars[i].integer);
  }
  const mrt_value texts[] = {mrt_text_value("abc"), mrt_bytes_value(sd_bytes_of("abc"))};
  for (size_t i = 0; i < SD_COUNT(texts); i++) {
    sd_require_ok(mrt_call(echo, &texts[i], 1, SD_NO_DEADLINE, &result, &err), &err);
    sd_expect_text(MRT_VALUE_AS(mrt_blob, result)->data, "abc");
    sd_expect_text(mrt_value_type_name(result), i == 0 ? "string" : "blob");
    mrt_value_clear(&result);
  }
  mrt_value function = mrt_object_value(echo);
  sd_expect_status(mrt_call(echo, &function, 1, SD_NO_DEADLINE, NULL, &err), SD_INVALID);
}

static sd_status call_with(mrt_function *function, mrt_value argument, sd_error *err) {
  return mrt_call(function, &argument, 1, SD_NO_DEADLINE, NULL, err);
}

SD_TEST(an_error_belongs_to_the_call_that_raised_it) {
  MRT_AUTO mrt_function *raise = kernel_called("raise");
  sd_require(raise);
  sd_error err;
  sd_expect_status(call_with(raise, mrt_text_value("ValueError"), &err), SD_FAILED);
  sd_expect_text(err.message, "ValueError: as asked");
  sd_expect_status(mrt_call(raise, NULL, 0, SD_NO_DEADLINE, NULL, &err), SD_FAILED);
  sd_expect_contains(err.message, "returned 7 without");
}

static bool child_faults(void *raise) {
  sd_error err;
  return call_with(raise, mrt_text_value("IllegalAccess"), &err) == SD_DEVICE &&
         call_with(raise, mrt_text_value("ValueError"), &err) == SD_DEVICE && mrt_devices_faulted();
}

SD_TEST(an_illegal_access_ruins_the_device) {
  MRT_AUTO mrt_function *raise = kernel_called("raise");
  sd_require(raise);
  sd_expect_in_child(child_faults, raise);
}

SD_TEST(parallel_kernels_have_workspace_barriers_and_errors) {
  MRT_AUTO mrt_function *reverse = kernel_called("reverse");
  sd_require(reverse);
  static const int64_t lengths[] = {10, 1000, 10};
  sd_error err;
  for (size_t i = 0; i < SD_COUNT(lengths); i++) {
    MRT_AUTO mrt_tensor *values = counting_tensor(MRT_CPU, lengths[i]);
    sd_expect_ok(call_with(reverse, mrt_object_value(values), &err), &err);
    expect_series(values, (float)lengths[i] - 1, -1);
  }
  MRT_AUTO mrt_tensor *tiny = counting_tensor(MRT_CPU, 2);
  sd_expect_status(call_with(reverse, mrt_object_value(tiny), &err), SD_FAILED);
  sd_expect_text(err.message, "ValueError: too short to share");
}

static sd_status last_element(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const mrt_tensor *tensor = (const mrt_tensor *)call->args[0].object;
  *result = mrt_float_value(((float *)mrt_tensor_host_address(tensor))[tensor->shape[0] - 1]);
  return SD_OK;
}

SD_TEST(a_module_keeps_the_registered_functions_that_it_calls) {
  static const mrt_signature signature = {"test.helper",
                                          {{"values", MRT_OBJECT, &mrt_tensor_type}}};
  mrt_census_start();
  mrt_function *delegate = kernel_called("delegate");
  MRT_AUTO mrt_tensor *values = counting_tensor(MRT_CPU, 5);
  sd_require(delegate && values);
  mrt_value argument = mrt_object_value(values);
  sd_error err;
  sd_expect_status(call_with(delegate, argument, &err), SD_NOT_FOUND);
  sd_expect_ok(mrt_register_typed(&signature, last_element, NULL, &err), &err);
  sd_expect_status(call_with(delegate, mrt_int_value(1), &err), SD_INVALID);
  mrt_registry_clear();
  mrt_value result;
  sd_expect_ok(mrt_call(delegate, &argument, 1, SD_NO_DEADLINE, &result, &err), &err);
  sd_expect(result.real == 4);
  mrt_release(delegate);
  sd_expect_int(mrt_census_count(&mrt_function_type), 0);
}
