#include <signal.h>

#include "base/file.h"
#include "runtime/measure/tuning/ranking.h"
#include "runtime/program/command.h"

enum { SOURCE_MAX = 16 << 20, COMPILER_WORDS_MAX = 128 };

static volatile sig_atomic_t interrupted;

static void note_interruption(int number) { interrupted = 1; }

static bool show_progress(void *board, const mrt_trial *trial) {
  mrt_status_board_update(board, trial);
  return !interrupted;
}

static sd_status read_kernel(const sd_arguments *arguments, mrt_problem *problem, sd_error *err) {
  if (sd_option_given(arguments, "size"))
    return sd_fail(err, SD_INVALID,
                   "--size is for the built-in matrix product\n  Give shapes with --argument.");
  if (sd_read_file(arguments->operands[0], SOURCE_MAX, &problem->source, err) != SD_OK)
    return SD_INVALID;
  if (strlen(sd_buffer_text(&problem->source)) != problem->source.size)
    return sd_fail(err, SD_INVALID, "%s is not source text\n  Give a file of C or OpenCL C.",
                   arguments->operands[0]);
  problem->entry = sd_option_text(arguments, "entry");
  const char *text;
  for (size_t i = 0; (text = sd_option_nth(arguments, "argument", i)); i++)
    SD_TRY(mrt_problem_add_argument(problem, text, err));
  if (problem->argument_count) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "the kernel has no arguments\n"
                 "  Describe each in order, as in --argument 'out:float32[64,64]'.");
}

static sd_status read_problem(const sd_arguments *arguments, DLDevice device, mrt_problem *problem,
                              sd_error *err) {
  bool has_file = arguments->operand_count > 0;
  if (has_file) SD_TRY(read_kernel(arguments, problem, err));
  else if (sd_option_given(arguments, "argument") || sd_option_given(arguments, "entry"))
    return sd_fail(err, SD_INVALID, "--argument and --entry need a kernel\n  Name its FILE.");
  else
    SD_TRY(mrt_problem_matmul(problem, device.device_type,
                              (int)sd_option_integer(arguments, "size"), err));
  size_t built_in = problem->space.count;
  const char *text;
  for (size_t i = 0; (text = sd_option_nth(arguments, "parameter", i)); i++) {
    SD_TRY(mrt_space_set(&problem->space, text, err));
    if (!has_file && problem->space.count > built_in)
      return sd_fail(err, SD_INVALID,
                     "the matrix product has no parameter %s\n  It has TILE_I, TILE_J and TILE_K.",
                     text);
  }
  return SD_OK;
}

static sd_status read_route(const sd_arguments *arguments, mrt_runner_options *runner,
                            sd_error *err) {
  const char *server = sd_option_text(arguments, "server");
  const char *tracker = sd_option_text(arguments, "tracker");
  runner->key = sd_option_text(arguments, "key");
  if (server && tracker) return sd_fail(err, SD_INVALID, "give --server or --tracker, not both");
  if (tracker && !runner->key)
    return sd_fail(err, SD_INVALID, "--tracker needs the device's key\n  Add --key KEY.");
  if (!server && !tracker)
    return runner->key ? sd_fail(err, SD_INVALID, "--key needs --server or --tracker") : SD_OK;
  runner->route = server ? MRT_VIA_SERVER : MRT_VIA_TRACKER;
  if (sd_address_parse(server ? server : tracker, &runner->address, err) == SD_OK) return SD_OK;
  return sd_wrap(err, server ? "--server" : "--tracker");
}

static sd_status read_runner(const sd_arguments *arguments, mrt_runner_options *runner,
                             sd_error *err) {
  *runner = mrt_runner_defaults();
  if (mrt_device_parse(sd_option_text(arguments, "device"), &runner->device, err) != SD_OK)
    return SD_INVALID;
  runner->pool.workers = (size_t)sd_option_integer(arguments, "runners");
  runner->timeout_s = sd_option_seconds(arguments, "run-timeout");
  runner->device_wait_s = sd_option_seconds(arguments, "device-wait");
  runner->priority = (double)sd_option_integer(arguments, "priority");
  runner->flush_cache = sd_option_given(arguments, "flush-cache");
  runner->timing.number = (int)sd_option_integer(arguments, "number");
  runner->timing.repeat = (int)sd_option_integer(arguments, "repeat");
  double repeat_s = sd_option_seconds(arguments, "min-repeat");
  if (repeat_s * runner->timing.repeat >= runner->timeout_s || repeat_s > 3600)
    return sd_fail(err, SD_INVALID,
                   "every candidate would time out\n"
                   "  Lower --repeat or --min-repeat (at most 1h), or raise --run-timeout.");
  runner->timing.min_repeat_ms = (int)(repeat_s * 1e3);
  char *end;
  const char *tolerance = sd_option_text(arguments, "tolerance");
  runner->tolerance = strtod(tolerance, &end);
  if (end == tolerance || *end || !(runner->tolerance >= 0))
    return sd_fail(err, SD_INVALID, "--tolerance must be a number of 0 or more, such as 1e-3");
  return read_route(arguments, runner, err);
}

// The words of `command` end up in `words`, which the options then point to.
static sd_status read_builder(const sd_arguments *arguments, char *command, const char **words,
                              mrt_builder_options *builder, sd_error *err) {
  *builder = mrt_builder_defaults();
  builder->timeout_s = sd_option_seconds(arguments, "build-timeout");
  if (sd_option_given(arguments, "builders"))
    builder->pool.workers = (size_t)sd_option_integer(arguments, "builders");
  size_t count = 0;
  for (char *rest = command; count < COMPILER_WORDS_MAX; count++)
    if (!(words[count] = strtok_r(rest, " \t", &rest))) break;
  builder->compiler = words;
  if (count > 0 && count < COMPILER_WORDS_MAX) return SD_OK;
  return sd_fail(err, SD_INVALID, "--compiler takes from 1 to %d words", COMPILER_WORDS_MAX - 1);
}

static sd_status search_and_rank(const sd_arguments *arguments, mrt_problem *problem,
                                 mrt_search_options options, sd_error *err) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  for (size_t i = 0; i < SD_COUNT(signals); i++)
    if (signal(signals[i], note_interruption) == SIG_IGN) signal(signals[i], SIG_IGN);
  MRT_AUTO_SEARCH search = {0};
  mrt_status_board board = {.out = stderr, .search = &search};
  options.progress = (mrt_progress){show_progress, &board};
  sd_status status = mrt_search_run(problem, &options, &search, err);
  mrt_status_board_close(&board);
  if (!board.ended) return status;
  // Both are tried, so that one failing loses nothing.
  const char *json = sd_option_text(arguments, "json");
  sd_status saved = json ? mrt_ranking_save(json, &search, err) : SD_OK;
  SD_TRY(mrt_ranking_print(stdout, problem, &search, (size_t)sd_option_integer(arguments, "top"),
                           err));
  SD_TRY(saved);
  SD_TRY(status);
  return board.best ? SD_OK : sd_fail(err, SD_FAILED, "no candidate could be measured");
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_search_options options = {.trials_max = (size_t)sd_option_integer(arguments, "trials"),
                                .seed = (uint64_t)sd_option_integer(arguments, "seed"),
                                .batch_size = (size_t)sd_option_integer(arguments, "batch")};
  SD_AUTO_FREE char *compiler = strdup(sd_option_text(arguments, "compiler"));
  if (!compiler) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  const char *compiler_words[COMPILER_WORDS_MAX];
  SD_TRY(read_builder(arguments, compiler, compiler_words, &options.builder, err));
  SD_TRY(read_runner(arguments, &options.runner, err));
  options.builder.device_type = options.runner.device.device_type;
  options.overlap =
      options.runner.route != MRT_LOCAL && !sd_address_is_loopback(&options.runner.address);
  const char *json = sd_option_text(arguments, "json");
  if (json && sd_check_writable(json, err) != SD_OK) return SD_INVALID;
  MRT_AUTO_PROBLEM problem = {0};
  SD_TRY(read_problem(arguments, options.runner.device, &problem, err));
  return search_and_rank(arguments, &problem, options, err);
}

static const sd_option option_table[] = {
    {"device", SD_OPTION_TEXT, "NAME", "cpu, opencl or opencl:INDEX", "cpu"},
    {"size", SD_OPTION_INTEGER, "N", "Rows of the built-in product's matrices", "256", .min = 1,
     .max = MRT_MATMUL_SIZE_MAX},
    {"parameter", SD_OPTION_TEXT, "NAME=V,V...", "Try these values of a macro", .repeatable = true},
    {"argument", SD_OPTION_TEXT, "[out:]TYPE[N,N...]", "The next tensor that FILE's kernel takes",
     .repeatable = true},
    {"entry", SD_OPTION_TEXT, "NAME", "The kernel of FILE to time", "main"},
    {"tolerance", SD_OPTION_TEXT, "X", "Let a float be off by X times (1 + |expected|)", "1e-4"},
    {"trials", SD_OPTION_INTEGER, "N", "Measure a sample of N candidates, not all", .min = 1,
     .max = MRT_SEARCH_TRIALS_MAX},
    {"seed", SD_OPTION_INTEGER, "N", "Chooses the sample", "1"},
    {"batch", SD_OPTION_INTEGER, "N", "Candidates to build before measuring them", "16", .min = 1,
     .max = 1024},
    {"compiler", SD_OPTION_TEXT, "COMMAND", "The C compiler and its flags", "cc -O3"},
    {"builders", SD_OPTION_INTEGER, "N", "Compilers to run at once; by default, one a processor",
     .min = 1, .max = MRT_WORKERS_MAX},
    {"build-timeout", SD_OPTION_DURATION, "S", "For each candidate", "30"},
    {"run-timeout", SD_OPTION_DURATION, "S", "For each candidate, once it has the device", "30"},
    {"number", SD_OPTION_INTEGER, "N", "Calls in a sample, at least", "1", .min = 1,
     .max = 1 << 30},
    {"repeat", SD_OPTION_INTEGER, "N", "Samples; their median is the time", "5", .min = 1,
     .max = MRT_REPEAT_MAX},
    {"min-repeat", SD_OPTION_DURATION, "S", "Add calls until a sample takes this long", "10ms",
     .zero_allowed = true},
    {"flush-cache", SD_OPTION_FLAG,
     .help = "Evict all arguments but the first from the CPU's cache before each sample"},
    {"server", SD_OPTION_TEXT, "HOST:PORT", "Measure on this RPC server"},
    {"tracker", SD_OPTION_TEXT, "HOST:PORT", "Measure on this tracker's devices; needs --key"},
    {"key", SD_OPTION_TEXT, "KEY", "The device key"},
    {"priority", SD_OPTION_INTEGER, "N", "In the tracker's queue; the highest goes first", "1"},
    {"runners", SD_OPTION_INTEGER, "N", "Devices of the tracker to use at once", "1", .min = 1,
     .max = MRT_WORKERS_MAX},
    {"device-wait", SD_OPTION_DURATION, "S", "How long to wait for a turn on a device", "60"},
    {"top", SD_OPTION_INTEGER, "N", "Rows of the ranking", "10", .min = 1},
    {"json", SD_OPTION_PATH, "FILE", "Also write every candidate's outcome here"},
    {0},
};

static const mrt_command measure_command = {
    {.name = "measure",
     .usage = "[FILE]",
     .summary = "Tune a kernel: build, check, time and rank its candidates",
     .description =
         "Without FILE it tunes the tile sizes of a matrix product, checked against the exact "
         "answer. FILE is a kernel in C or OpenCL C whose macros are the parameters; its outputs "
         "are checked against those of the candidate with the first value of each. The exit "
         "status is 1 if it is interrupted or no candidate could be measured.",
     .examples = "mrt measure --size 512 --compiler 'cc -O3 -march=native'\n"
                 "mrt measure --device opencl --tracker 127.0.0.1:9190 --key gpu\n"
                 "mrt measure scale.c --parameter UNROLL=1,4,16 --argument 'float32[4096]' "
                 "--argument 'out:float32[4096]'",
     .options = option_table,
     .operands_max = 1},
    run};
MRT_REGISTER_COMMAND(measure_command)
