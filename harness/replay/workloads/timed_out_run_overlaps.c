#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"

// Two variants in one library. Both add up in the device's workspace, which each leaves at zero, so
// each is right as long as it has the device to itself. The slow one never converges.
static const char kernels[] =
    "static volatile float workspace;\n"
    "static void accumulate(const float *x, long n) { while (n--) workspace += x[n]; }\n"
    "static int finish(float *out) { out[0] = workspace; workspace = 0; return 0; }\n"
    "MRT_KERNEL(slow) {\n"
    "  accumulate(MRT_DATA(1), MRT_SHAPE(1, 0));\n"
    "  for (volatile float error = 1; error > 0.5f;) error = 2 - error;\n"
    "  return finish(MRT_DATA(2));\n"
    "}\n"
    "MRT_KERNEL(quick) {\n"
    "  accumulate(MRT_DATA(1), MRT_SHAPE(1, 0));\n"
    "  return finish(MRT_DATA(2));\n"
    "}\n";

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_runner_options options = vector_runner_options();
  options.pool.drain_s = 0.3;
  options.pool.grace_s = 0.01;
  mrt_trial trials[] = {{kernels, .entry = "slow", .run_timeout_s = 0.5},
                        {kernels, .entry = "quick"}};
  return measure_batch(arguments, &options, trials, SD_COUNT(trials), err);
}

MRT_WORKLOAD("timed-out-run-overlaps",
             "A candidate outlasts its timeout, and a quick one follows on the same device", run,
             batch_options)
