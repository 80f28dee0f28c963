#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"

// Each copies a vector, from an offset. Like an accelerator, they trap an access out of bounds.
static const char kernels[] =
    "#define COPY_FROM(offset) {\\\n"
    "  float *from = MRT_DATA(1), *to = MRT_DATA(2);\\\n"
    "  for (long i = 0; i < 128; i++) {\\\n"
    "    if (offset + i >= MRT_SHAPE(1, 0)) return MRT_FAIL(\"IllegalAccess\", \"bad read\");\\\n"
    "    to[i] = from[offset + i];\\\n"
    "  }\\\n"
    "  return 0; }\n"
    "MRT_KERNEL(before) COPY_FROM(0)\n"
    "MRT_KERNEL(faulting) COPY_FROM(200)\n"
    "MRT_KERNEL(after) COPY_FROM(64)\n";

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_runner_options options = vector_runner_options();
  mrt_trial trials[] = {
      {kernels, .entry = "before"}, {kernels, .entry = "faulting"}, {kernels, .entry = "after"}};
  return measure_batch(arguments, &options, trials, SD_COUNT(trials), err);
}

MRT_WORKLOAD("sticky-device-error", "A good candidate, one that faults the device, and a good one",
             run, batch_options)
