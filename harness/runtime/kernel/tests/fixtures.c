#include "runtime/kernel/tests/fixtures.h"

#include "base/spawn.h"

enum { LIBRARY_MAX = 1 << 24 };

void compile_cpu_kernels(const char *root, const char *option, sd_buffer *library) {
  char path[PATH_MAX];
  sd_error err;
  sd_require_ok(sd_path(path, &err, "%s/compiled.so", sd_test_dir()), &err);
  const char *const argv[] = {
      "cc",   "-shared", "-fPIC", "-Iharness",
      option, "-o",      path,    "harness/runtime/kernel/tests/cpu_kernels.c",
      NULL};
  SD_AUTO_BUFFER messages = {0};
  int wait_status = 0;
  sd_require_ok(sd_run(&(sd_spawn_options){.argv = argv, .directory = root}, SD_NO_DEADLINE,
                       LIBRARY_MAX, &messages, &wait_status, &err),
                &err);
  sd_expect_text(sd_buffer_text(&messages), "");
  sd_expect_ok(sd_read_file(path, LIBRARY_MAX, library, &err), &err);
}

sd_bytes cpu_kernels(const char *root) {
  static sd_buffer library;
  if (library.size == 0) compile_cpu_kernels(root, "-O0", &library);
  return sd_buffer_bytes(&library);
}

sd_status load_content(const char *name, sd_bytes content, DLDevice device, mrt_module **out,
                       sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/%s", sd_test_dir(), name));
  SD_TRY(sd_write_file(path, content, err));
  return mrt_module_load(path, device, out, err);
}

mrt_function *load_function(sd_bytes content, DLDevice device, const char *name) {
  MRT_AUTO mrt_module *module = NULL;
  mrt_function *function = NULL;
  sd_error err;
  if (sd_expect_ok(load_content("kernels", content, device, &module, &err), &err))
    sd_expect_ok(mrt_module_function(module, name, SD_NO_DEADLINE, &function, &err), &err);
  return function;
}

mrt_tensor *counting_tensor(DLDevice device, int64_t length) {
  mrt_tensor *tensor = NULL;
  sd_error err;
  if (!sd_expect_ok(mrt_tensor_new(device, (mrt_layout){MRT_FLOAT32, 1, &length}, &tensor, &err),
                    &err))
    return NULL;
  SD_AUTO_FREE float *values = calloc((size_t)length + 1, sizeof *values);
  for (int64_t i = 0; i < length; i++) values[i] = (float)i;
  sd_expect_ok(mrt_tensor_write(tensor, values, tensor->size, SD_NO_DEADLINE, &err), &err);
  return tensor;
}

void expect_series(mrt_tensor *tensor, float first, float step) {
  SD_AUTO_FREE float *values = calloc(tensor->size + 1, 1);
  sd_error err;
  sd_require_ok(mrt_tensor_read(tensor, values, tensor->size, SD_NO_DEADLINE, &err), &err);
  for (size_t i = 0; i < tensor->size / sizeof *values; i++)
    if (!sd_expect_int(values[i] * 16, (first + (float)i * step) * 16)) return;
}
