// Loads and times more candidates, one after another, than the device has module slots.
#include "base/file.h"
#include "base/spawn.h"
#include "replay/workloads/workload.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"
#include "runtime/kernel/load.h"
#include "runtime/kernel/timing.h"

enum { SLOTS = 100, CANDIDATES = SLOTS + 1, ELEMENTS = 4096, FILE_MAX = 1 << 24 };

// The first member of a DLTensor is its data, and an argument's payload is its second word.
static const char kernel_source[] =
    "int __tvm_ffi_main(void *self, float ***args, int count, void *result) {\n"
    "  float *values = *args[1];\n"
    "  for (int i = 0; i < 4096; i++) values[i] = values[i] * 0.5f + 1;\n"
    "  return 0;\n"
    "}\n";

static sd_status compile_kernel(const char *folder, sd_buffer *library, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/kernel.c", folder));
  SD_TRY(sd_write_file(path, sd_bytes_of(kernel_source), err));
  const char *const argv[] = {"cc", "-O1", "-shared", "-fPIC", "-o", "kernel.so", "kernel.c", NULL};
  SD_AUTO_BUFFER messages = {0};
  int wait_status = 0;
  SD_TRY(sd_run(&(sd_spawn_options){.argv = argv, .directory = folder}, SD_NO_DEADLINE, FILE_MAX,
                &messages, &wait_status, err));
  if (wait_status != 0) return sd_fail(err, SD_FAILED, "cc failed: %s", sd_buffer_text(&messages));
  SD_TRY(sd_path(path, err, "%s/kernel.so", folder));
  return sd_read_file(path, FILE_MAX, library, err);
}

// Each candidate is a file of its own, and so a module of its own. Only its function is kept.
static sd_status load_candidate(const char *folder, sd_bytes library, int number,
                                mrt_function **out, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/candidate-%d.so", folder, number));
  SD_TRY(sd_write_file(path, library, err));
  MRT_AUTO mrt_module *module = NULL;
  SD_TRY(mrt_module_load(path, MRT_CPU, &module, err));
  unlink(path);
  return mrt_module_function(module, "main", SD_NO_DEADLINE, out, err);
}

static sd_status tune_in(const char *folder, sd_error *err) {
  SD_AUTO_BUFFER library = {0};
  SD_TRY(compile_kernel(folder, &library, err));
  MRT_AUTO mrt_tensor *values = NULL;
  SD_TRY(
      mrt_tensor_new(MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, (int64_t[]){ELEMENTS}}, &values, err));
  SD_TRY(mrt_random_fill(values, 0, SD_NO_DEADLINE, err));
  mrt_value argument = mrt_object_value(values);

  MRT_AUTO mrt_function *baseline = NULL;
  for (int number = 1; number <= CANDIDATES; number++) {
    MRT_AUTO mrt_function *candidate = NULL;
    SD_TRY(load_candidate(folder, sd_buffer_bytes(&library), number, &candidate, err));
    mrt_timing timing = MRT_TIMING_DEFAULT;
    timing.min_repeat_ms = 2;
    double seconds = 0;
    SD_TRY(mrt_time_function(candidate, MRT_CPU, &timing, &argument, 1, SD_NO_DEADLINE, &seconds,
                             err));
    if (!baseline) baseline = SD_MOVE(candidate);
    mrt_release(SD_MOVE(candidate));
    printf("trial %d: %.2f us\n", number, seconds * 1e6);
  }
  // Unloading the others must have spared the module of a function that is still in use.
  return mrt_call(baseline, &argument, 1, SD_NO_DEADLINE, NULL, err);
}

static sd_status tune(const sd_arguments *arguments, sd_error *err) {
  mrt_module_set_slots(SLOTS);
  char folder[PATH_MAX];
  SD_TRY(sd_make_temp_dir("mrt-candidates-", folder, err));
  sd_status status = tune_in(folder, err);
  sd_remove_tree(folder);
  return status;
}

MRT_WORKLOAD("module-table-leak", "Measure more candidates than the device has module slots", tune,
             NULL)
