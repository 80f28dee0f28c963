// One whole measurement under one fault. The input is SCENARIO:POINT, or a bare SCENARIO, which
// lists its points on standard output. See points.h.
#include <jansson.h>
#include <sanitizer/common_interface_defs.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz/faults/points.h"
#include "fuzz/support/live.h"
#include "fuzz/support/protocol.h"
#include "fuzz/support/target.h"
#include "runtime/kernel/builtins.h"
#include "runtime/measure/build_job.h"
#include "runtime/measure/builder.h"
#include "runtime/measure/run_job.h"
#include "runtime/measure/runner.h"
#include "runtime/rpc/daemon.h"

enum { LENGTH = 64, GOOD = 0, REFUSING, UNCOMPILABLE, TRIAL_COUNT };
// Far longer than the sweep waits, so that no timeout hides a hang.
static const double no_hurry_s = 600;
// But a device whose server has failed never comes, and giving up on it is the clean error.
static const double device_wait_after_failure_s = 0.5;

static const char source[] =
    "MRT_KERNEL(main) {\n"
    "  float *in = MRT_DATA(0), *out = MRT_DATA(2);\n"
    "  for (long i = 0; i < MRT_SHAPE(0, 0); i++) out[i] = SCALE * in[i];\n"
    "  return 0;\n"
    "}\n"
    "MRT_KERNEL(refuse) { return MRT_FAIL(\"ValueError\", \"not this layout\"); }\n";
static const float given[LENGTH] = {1, 2, 3, [LENGTH - 1] = 4};
static const float doubled[LENGTH] = {2, 4, 6, [LENGTH - 1] = 8};

static atomic_bool *child_crashed; // shared

static void note_crash(void) { *child_crashed = true; }

static sd_status build(mrt_trial *trials, size_t count, sd_error *err) {
  static const char *const compiler[] = {"cc", "-O0", "-pipe", "-nostdlib", NULL};
  mrt_builder_options options = mrt_builder_defaults();
  options.compiler = compiler;
  options.timeout_s = options.pool.start_timeout_s = no_hurry_s;
  options.pool.workers = 1;
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(&options, &builder, err));
  return mrt_builder_build(builder, trials, count, NULL, err);
}

static sd_status run_trials(mrt_runner_options options, mrt_trial *trials, size_t count,
                            sd_error *err) {
  static const int64_t shape[] = {LENGTH};
  static const mrt_argument arguments[] = {{{{kDLFloat, 32, 1}, 1, shape}, .data = given},
                                           {{{kDLFloat, 32, 1}, 1, shape}},
                                           {{{kDLFloat, 32, 1}, 1, shape}, .is_output = true}};
  options.arguments = arguments;
  options.argument_count = SD_COUNT(arguments);
  options.timing = (mrt_timing){.number = 1, .repeat = 2};
  options.timeout_s = options.pool.start_timeout_s = no_hurry_s;
  options.device_wait_s =
      sd_faults_chosen_mode() & SD_FAULT_FAILS ? device_wait_after_failure_s : no_hurry_s;
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_runner_new(&options, &runner, err));
  return mrt_runner_run(runner, trials, count, NULL, err);
}

static sd_status measure_locally(mrt_trial *trials, size_t count, sd_error *err) {
  SD_TRY(build(trials, count, err));
  return run_trials(mrt_runner_defaults(), trials, count, err);
}

static sd_status measure_remotely(mrt_trial *trials, size_t count, sd_error *err) {
  sd_faults_arm(false); // the other scenario has the builder's points
  SD_TRY(build(trials, count, err));
  sd_faults_arm(true);
  MRT_AUTO_DAEMON tracker = {0};
  MRT_AUTO_DAEMON server = {0};
  SD_TRY(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &tracker, err));
  SD_TRY(mrt_daemon_start_server(&(mrt_server_options){.key = "board", .tracker = &tracker.address},
                                 &server, err));
  mrt_runner_options options = mrt_runner_defaults();
  options.route = MRT_VIA_TRACKER;
  options.address = tracker.address;
  options.key = "board";
  options.pool.make_host = mrt_fork_host_new;
  options.pool.supervised = false;
  return run_trials(options, trials, count, err);
}

// Whether every trial ended as it does without a fault.
static bool check_trials(const mrt_trial *trials, size_t count, sd_error *first_error) {
  static const mrt_outcome usual[] = {MRT_MEASURED, MRT_RUN_ERROR, MRT_BUILD_ERROR};
  static const char *const usual_message[] = {"", "not this layout", "SCALE"};
  bool all_usual = true;
  for (size_t i = 0; i < count; i++) {
    const mrt_trial *trial = &trials[i];
    const char *message = mrt_trial_message(trial);
    SD_FUZZ_REQUIRE(trial->outcome != MRT_PENDING, "wrong-result", "a candidate has no outcome");
    SD_FUZZ_REQUIRE(trial->outcome != MRT_MEASURED || i == GOOD, "wrong-result",
                    "a candidate that cannot run was measured");
    SD_FUZZ_REQUIRE(trial->outcome == MRT_MEASURED || *message, "wrong-result",
                    "a candidate failed without a message");
    if (!all_usual || (trial->outcome == usual[i] && strstr(message, usual_message[i]))) continue;
    sd_error_set(first_error, SD_FAILED, "%s: %s", mrt_outcome_name(trial->outcome), message);
    all_usual = false;
  }
  const mrt_array *outputs = trials[GOOD].outputs;
  sd_bytes output = {0};
  if (trials[GOOD].outcome == MRT_MEASURED)
    SD_FUZZ_REQUIRE(outputs && outputs->count == 1 && mrt_value_bytes(outputs->items[0], &output) &&
                        output.size == sizeof doubled &&
                        memcmp(output.data, (const void *)doubled, output.size) == 0,
                    "wrong-result", "a candidate was measured, but its output is wrong");
  return all_usual;
}

// Whether it went as it does without a fault.
static bool measure(bool is_remote, sd_error *err) {
  if (mrt_register_builtins(err) != SD_OK || mrt_register_build_jobs(err) != SD_OK ||
      mrt_register_run_jobs(err) != SD_OK)
    return false;
  sd_faults_arm(false);
  sd_fuzz_live before = sd_fuzz_count_live();
  sd_faults_arm(true);
  const char *defines[] = {"SCALE=2", NULL};
  mrt_trial trials[TRIAL_COUNT] = {[GOOD] = {source, defines},
                                   [REFUSING] = {source, defines, "refuse"},
                                   [UNCOMPILABLE] = {source}};
  size_t count = is_remote ? UNCOMPILABLE : TRIAL_COUNT;
  sd_status status = (is_remote ? measure_remotely : measure_locally)(trials, count, err);
  bool is_usual = status == SD_OK && check_trials(trials, count, err);
  mrt_trials_clear(trials, count);
  sd_faults_arm(false);
  sd_fuzz_require_no_more_live(&before);
  return is_usual;
}

static void start(const char *point, char folder[PATH_MAX]) {
  sd_error err;
  child_crashed =
      mmap(NULL, sizeof *child_crashed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (child_crashed == MAP_FAILED) sd_fuzz_cannot_run("there is no memory to share");
  if (sd_faults_start(point, &err) != SD_OK ||
      sd_make_temp_dir("measurement", folder, &err) != SD_OK)
    sd_fuzz_cannot_run("%s", err.message);
  setenv("TMPDIR", folder, 1);
  __sanitizer_set_death_callback(note_crash);
  json_set_alloc_funcs(malloc, free); // as wrapped here
  sd_faults_arm(true);
}

static void run(sd_fuzz_input *input) {
  char scenario[160], folder[PATH_MAX];
  snprintf(scenario, sizeof scenario, "%.*s", (int)input->size, (const char *)input->data);
  char *point = strchr(scenario, ':');
  if (point) *point++ = '\0';
  bool is_remote = strcmp(scenario, "remote") == 0;
  if (!is_remote && strcmp(scenario, "local") != 0)
    sd_fuzz_cannot_run("unknown scenario %s", scenario);
  start(point, folder);
  sd_error err = {0};
  bool is_usual = measure(is_remote, &err);
  sd_faults_arm(false);

  if (*child_crashed) _exit(1); // its sanitizer has said why
  bool may_fail = sd_faults_chosen_mode() & SD_FAULT_FAILS;
  SD_FUZZ_REQUIRE(is_usual || may_fail, "wrong-result",
                  "the measurement failed though no call did: %s", err.message);
  SD_FUZZ_REQUIRE(is_usual || *err.message, "wrong-result",
                  "the measurement failed without a message");
  SD_FUZZ_REQUIRE(rmdir(folder) == 0, "file-growth", "the measurement left temporary files");
  if (!point) sd_faults_list(stdout);
  const char *outcome = !sd_faults_fired() ? "unreached" : is_usual ? "survived" : "refused";
  fprintf(stderr, SD_FAULT_OUTCOME_MARK "%s\n%s\n", outcome, is_usual ? "" : err.message);
}

SD_FUZZ_TARGET(.summary = "a whole measurement under one fault", .run = run);
