#include "replay/workloads/candidates.h"

#include <inttypes.h>

enum { VECTOR_LENGTH = 256 };

const char vector_kernels[] =
    "MRT_KERNEL(main) {\n"
    "  float *a = MRT_DATA(0), *b = MRT_DATA(1), *sum = MRT_DATA(2);\n"
    "  for (long i = 0; i < MRT_SHAPE(2, 0); i++) sum[i] = SCALE * (a[i] + b[i]);\n"
    "  return 0;\n"
    "}\n"
    "MRT_KERNEL(refuse) { return MRT_FAIL(\"ValueError\", \"this layout is not supported\"); }\n";

const sd_option batch_options[] = {
    {"only", SD_OPTION_TEXT, "NAME", .help = "Measure this candidate alone"},
    {0},
};

mrt_builder_options quick_builder_options(void) {
  static const char *const compiler[] = {"cc", "-O0", "-pipe", "-nostdlib", NULL};
  mrt_builder_options options = mrt_builder_defaults();
  options.compiler = compiler;
  options.pool.workers = 1;
  options.pool.make_host = mrt_fork_host_new;
  return options;
}

sd_status expect_outcome(const mrt_trial *trial, mrt_outcome wanted, sd_error *err) {
  if (trial->outcome == wanted) return SD_OK;
  return sd_fail(err, SD_FAILED, "a candidate ended as \"%s\", not \"%s\": %s",
                 mrt_outcome_name(trial->outcome), mrt_outcome_name(wanted),
                 mrt_trial_message(trial));
}

sd_status build_all(mrt_trial *trials, size_t count, sd_error *err) {
  mrt_builder_options options = quick_builder_options();
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(&options, &builder, err));
  SD_TRY(mrt_builder_build(builder, trials, count, NULL, err));
  for (size_t i = 0; i < count; i++) SD_TRY(expect_outcome(&trials[i], MRT_PENDING, err));
  return SD_OK;
}

mrt_runner_options vector_runner_options(void) {
  static const int64_t shape[] = {VECTOR_LENGTH};
  static const float sparse[VECTOR_LENGTH] = {[3] = 1, [100] = 2};
  static const mrt_argument arguments[] = {{{{kDLFloat, 32, 1}, 1, shape}, .data = sparse},
                                           {{{kDLFloat, 32, 1}, 1, shape}},
                                           {{{kDLFloat, 32, 1}, 1, shape}, .is_output = true}};
  mrt_runner_options options = mrt_runner_defaults();
  options.arguments = arguments;
  options.argument_count = SD_COUNT(arguments);
  options.timeout_s = 60;
  options.pool.make_host = mrt_fork_host_new;
  options.pool.supervised = false;
  return options;
}

static void print_candidate(const mrt_trial *trial) {
  printf("candidate %s: %s", trial->entry, mrt_outcome_name(trial->outcome));
  sd_bytes output;
  if (trial->outputs && mrt_value_bytes(trial->outputs->items[0], &output))
    printf(", output %016" PRIx64, sd_hash(SD_HASH_START, output));
  putchar('\n');
}

static sd_status measure_and_print(const mrt_runner_options *options, mrt_trial *trials,
                                   size_t count, sd_error *err) {
  SD_TRY(build_all(trials, count, err));
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(options, &runner, err));
  SD_TRY(mrt_runner_run(runner, trials, count, NULL, err));
  for (size_t i = 0; i < count; i++) print_candidate(&trials[i]);
  return SD_OK;
}

sd_status measure_batch(const sd_arguments *arguments, const mrt_runner_options *options,
                        mrt_trial *trials, size_t count, sd_error *err) {
  const char *only = sd_option_text(arguments, "only");
  if (only) {
    for (; count && strcmp(trials->entry, only) != 0; count--) trials++;
    if (!count) return sd_fail(err, SD_INVALID, "there is no candidate \"%s\"", only);
    count = 1;
  }
  sd_status status = measure_and_print(options, trials, count, err);
  mrt_trials_clear(trials, count);
  return status;
}
