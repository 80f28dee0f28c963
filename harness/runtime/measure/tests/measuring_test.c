// The builder and the runners, with the real compiler, workers, server and tracker.
#include <dirent.h>

#include "runtime/measure/builder.h"
#include "runtime/measure/runner.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/daemon.h"
#include "testing/test.h"

static const char *const quick_compiler[] = {"cc", "-O0", "-nostdlib", NULL};

static const char kernels[] =
    "#define SCALE(by) { float *x = MRT_DATA(0), *y = MRT_DATA(2);"
    "  for (int i = 0; i < MRT_SHAPE(0, 0); i++) y[i] = by * x[i]; return 0; }\n"
    "MRT_KERNEL(main) SCALE(FACTOR)\n"
    "MRT_KERNEL(wrong) SCALE(5)\n"
    "MRT_KERNEL(refuse) { return MRT_FAIL(\"ValueError\", \"no thanks\"); }\n"
    "MRT_KERNEL(fault) { return MRT_FAIL(\"IllegalAccess\", \"bad read\"); }\n"
    "MRT_KERNEL(leave) { void _exit(int); _exit(9); }\n"
    "MRT_KERNEL(stall) { int pause(void); for (;;) pause(); }\n";
static const char *const doubling[] = {"FACTOR=2", NULL};

static const int64_t shape[] = {3};
static const float input[] = {1, 2, 3}, doubled[] = {2, 4, 6};
static const mrt_argument arguments[] = {
    {{{kDLFloat, 32, 1}, 1, shape}, .data = input},
    {{{kDLFloat, 32, 1}, 1, shape}, .is_output = true},
    {{{kDLFloat, 32, 1}, 1, shape}, .is_output = true, .expected = doubled}};

static mrt_builder_options builder_options(void) {
  mrt_builder_options options = mrt_builder_defaults();
  options.compiler = quick_compiler;
  options.timeout_s = sd_test_seconds(60);
  options.pool.workers = 1;
  options.pool.grace_s = 0.01;
  return options;
}

static mrt_runner_options runner_options(void) {
  mrt_runner_options options = mrt_runner_defaults();
  options.arguments = arguments;
  options.argument_count = SD_COUNT(arguments);
  options.timeout_s = options.device_wait_s = sd_test_seconds(60);
  options.timing.repeat = 3;
  options.pool.drain_s = options.pool.grace_s = 0.01;
  return options;
}

static sd_status build(const mrt_builder_options *options, mrt_trial *trials, size_t count,
                       sd_error *err) {
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(options, &builder, err));
  return mrt_builder_build(builder, trials, count, NULL, err);
}

static sd_status run(const mrt_runner_options *options, mrt_trial *trials, size_t count,
                     sd_error *err) {
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(options, &runner, err));
  return mrt_runner_run(runner, trials, count, NULL, err);
}

static void check_measured(const mrt_trial *trial) {
  sd_expect_text(mrt_trial_message(trial), "");
  sd_require(trial->outcome == MRT_MEASURED && trial->samples->size == 3 * sizeof(double));
  sd_expect(trial->seconds == ((const double *)(const void *)trial->samples->data)[1]);
  // The random argument, which no kernel writes.
  sd_require(trial->outputs->count == 1);
  const float *random = (const void *)MRT_VALUE_AS(mrt_blob, trial->outputs->items[0])->data;
  sd_expect(random[0] >= 1 && random[0] < 10 && random[0] != random[1]);
}

static void check_mixed_batch(const mrt_runner_options *options) {
  static const struct {
    const char *source, *entry;
    double timeout_s;
    mrt_outcome outcome;
    const char *message;
  } rows[] = {{"\nnot C", "main", 0, MRT_BUILD_ERROR, "kernel:2:"},
              {kernels, "missing", 0, MRT_BUILD_ERROR, "missing"},
              {kernels, "wrong", 0, MRT_RUN_ERROR, "3 of 3 elements differ; element 0 is 5, not 2"},
              {kernels, "refuse", 0, MRT_RUN_ERROR, "no thanks"},
              {kernels, "fault", 0, MRT_RUN_ERROR, "bad read"},
              {kernels, "leave", 0, MRT_RUN_ERROR, ""},
              {kernels, "stall", 0.05, MRT_RUN_TIMEOUT, ""}};
  mrt_trial trials[2 * SD_COUNT(rows)];
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    trials[2 * i] = (mrt_trial){rows[i].source, doubling, rows[i].entry, rows[i].timeout_s};
    trials[2 * i + 1] = (mrt_trial){kernels, doubling};
  }
  sd_error err;
  mrt_builder_options building = builder_options();
  if (sd_expect_ok(build(&building, trials, SD_COUNT(trials), &err), &err) &&
      sd_expect_ok(run(options, trials, SD_COUNT(trials), &err), &err)) {
    for (size_t i = 0; i < SD_COUNT(rows); i++) {
      sd_test_row(rows[i].entry);
      sd_expect_text(mrt_outcome_name(trials[2 * i].outcome), mrt_outcome_name(rows[i].outcome));
      sd_expect_contains(mrt_trial_message(&trials[2 * i]), rows[i].message);
      check_measured(&trials[2 * i + 1]);
    }
  }
  mrt_trials_clear(trials, SD_COUNT(trials));
}

static size_t count_files(const char *folder) {
  size_t count = 0;
  DIR *entries = opendir(folder);
  for (const struct dirent *entry; entries && (entry = readdir(entries));)
    count += entry->d_name[0] != '.';
  if (entries) closedir(entries);
  return count;
}

SD_TEST(a_bad_candidate_costs_no_other_its_result_locally) {
  const char *before = getenv("TMPDIR");
  SD_AUTO_FREE char *saved = strdup(before ? before : "/tmp");
  setenv("TMPDIR", sd_test_dir(), 1);
  mrt_runner_options options = runner_options();
  options.flush_cache = true;
  check_mixed_batch(&options);
  sd_expect_int(count_files(sd_test_dir()), 0);
  setenv("TMPDIR", saved, 1);
}

SD_TEST(nor_with_more_workers_than_devices_on_a_tracker) {
  MRT_AUTO_DAEMON tracker = {0};
  MRT_AUTO_DAEMON server = {0};
  sd_error err;
  sd_require_ok(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &tracker, &err), &err);
  mrt_server_options serving = {.key = "board", .tracker = &tracker.address};
  sd_require_ok(mrt_daemon_start_server(&serving, &server, &err), &err);
  mrt_runner_options options = runner_options();
  options.route = MRT_VIA_TRACKER;
  options.address = tracker.address;
  options.key = "board";
  options.pool.workers = 2;
  check_mixed_batch(&options);
}

// This compiler fails if it finds its file from an earlier run, and otherwise kills its worker.
SD_TEST(what_a_killed_build_left_is_gone_by_the_next_batch) {
  static const char script[] =
      "test -e \"$TMPDIR/mark\" && exit 7; : >\"$TMPDIR/mark\"; kill -9 $PPID";
  mrt_builder_options options = builder_options();
  options.compiler = (const char *[]){"sh", "-c", script, NULL};
  SD_AUTO(mrt_builder) *builder = NULL;
  sd_error err;
  sd_require_ok(mrt_builder_new(&options, &builder, &err), &err);
  for (int batch = 0; batch < 2; batch++) {
    mrt_trial trial = {kernels};
    sd_expect_ok(mrt_builder_build(builder, &trial, 1, NULL, &err), &err);
    sd_expect_text(mrt_trial_message(&trial), "the worker was killed by SIGKILL");
    mrt_trials_clear(&trial, 1);
  }
}

SD_TEST(a_compiler_that_never_ends_is_a_build_timeout) {
  mrt_builder_options options = builder_options();
  options.compiler = (const char *[]){"sh", "-c", "exec sleep 600", NULL};
  options.timeout_s = 0.05;
  mrt_trial trial = {kernels};
  sd_error err;
  sd_expect_ok(build(&options, &trial, 1, &err), &err);
  sd_expect_int(trial.outcome, MRT_BUILD_TIMEOUT);
  mrt_trials_clear(&trial, 1);
}

// Its artifact says which process built it, and how many times that process has been called.
static sd_status count_compiles(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  static int calls;
  int stamp[] = {getpid(), ++calls};
  return mrt_value_copy(mrt_bytes_value((sd_bytes){(uint8_t *)stamp, sizeof stamp}), result, err);
}

static int stamp_of(const mrt_trial *trial, size_t field) {
  return trial->artifact ? ((const int *)(const void *)trial->artifact->data)[field] : 0;
}

SD_TEST(a_batch_compiles_each_source_once_and_has_workers_of_its_own) {
  sd_error err;
  mrt_builder_options options = builder_options();
  options.compile_function = "count_compiles";
  options.compiler = NULL;
  mrt_trial trials[] = {{"a"}, {"a", doubling}, {"a"}, {"a"}};
  if (sd_expect_status(build(&options, trials, 1, &err), SD_NOT_FOUND))
    sd_expect_contains(err.message, "no function \"count_compiles\"");

  MRT_AUTO mrt_function *function = NULL;
  sd_require_ok(mrt_function_new(count_compiles, NULL, &function, &err), &err);
  sd_require_ok(mrt_register("count_compiles", function, &err), &err);
  SD_AUTO(mrt_builder) *builder = NULL;
  sd_require_ok(mrt_builder_new(&options, &builder, &err), &err);
  sd_expect_ok(mrt_builder_build(builder, trials, 3, NULL, &err), &err);
  sd_expect_ok(mrt_builder_build(builder, trials + 3, 1, NULL, &err), &err);
  static const int calls[] = {1, 2, 1, 1};
  for (size_t i = 0; i < SD_COUNT(trials); i++) sd_expect_int(stamp_of(&trials[i], 1), calls[i]);
  sd_expect(stamp_of(&trials[3], 0) != stamp_of(&trials[0], 0));
  mrt_trials_clear(trials, SD_COUNT(trials));
}

SD_TEST(unusable_options_are_refused_with_the_cause) {
  sd_error err;
  mrt_builder_options building = builder_options();
  building.compiler = (const char *[]){"no-such-compiler", NULL};
  if (sd_expect_status(build(&building, NULL, 0, &err), SD_ABSENT))
    sd_expect_contains(err.message, "no-such-compiler");

  mrt_runner_options crowded = runner_options();
  crowded.pool.workers = 2;
  sd_expect_status(run(&crowded, NULL, 0, &err), SD_INVALID);

  mrt_runner_options huge = runner_options();
  huge.arguments = &(mrt_argument){{MRT_FLOAT32, 1, (int64_t[]){1 << 30}}, .is_output = true};
  huge.argument_count = 1;
  sd_expect_status(run(&huge, NULL, 0, &err), SD_LIMIT);
}
