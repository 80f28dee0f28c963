#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"
#include "runtime/kernel/load.h"
#include "runtime/kernel/timing.h"

#include <stdio.h>

static sd_status time_kernel(const char *path, double *seconds, sd_error *err) {
  MRT_AUTO mrt_module *module = NULL; // released when the scope ends
  MRT_AUTO mrt_function *kernel = NULL;
  MRT_AUTO mrt_tensor *values = NULL;
  SD_TRY(mrt_module_load(path, MRT_CPU, &module, err));
  SD_TRY(mrt_module_function(module, "main", SD_NO_DEADLINE, &kernel, err));
  SD_TRY(mrt_tensor_new(MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, (int64_t[]){4096}}, &values, err));
  SD_TRY(mrt_random_fill(values, 1, SD_NO_DEADLINE, err));

  mrt_value argument = mrt_object_value(values);
  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.min_repeat_ms = 50;
  return mrt_time_function(kernel, MRT_CPU, &timing, &argument, 1, sd_deadline_in(30), seconds, err);
}

int main(int argc, char **argv) {
  double seconds = 0;
  sd_error err;
  if (time_kernel(argc > 1 ? argv[1] : "kernel.so", &seconds, &err) != SD_OK) {
    fprintf(stderr, "%s\n", err.message);
    return 1;
  }
  printf("%.3f us per call\n", seconds * 1e6);
}
