// Links: mrt
// Sources: fuzz/targets/tuning/memory_host.c fuzz/targets/common/values.c
// A whole search in memory, from its parameters to its ranking. A parameter's values are letters,
// and a candidate behaves as its letters say.
#include <jansson.h>
#include <stdio.h>

#include "base/file.h"
#include "fuzz/targets/common/values.h"
#include "fuzz/targets/tuning/memory_host.h"
#include "runtime/measure/tuning/ranking.h"
#include "runtime/object/module.h"

enum { PARAMETERS_MAX = 2, VALUES_MAX = 3, CANDIDATES_MAX = VALUES_MAX * VALUES_MAX };
#define LETTERS "abcXY"
enum { BREAKS_THE_BUILD = 'X', CHANGES_THE_OUTPUT = 'Y' };

typedef struct scenario {
  char parameters[PARAMETERS_MAX][16]; // "P=a,X"
  size_t parameter_count, value_counts[PARAMETERS_MAX], size;
  bool has_output;
  mrt_problem problem;
  mrt_search search;
  mrt_status_board board;
} scenario;

static sd_status compile(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const char *source = mrt_value_text(call->args[0]);
  if (strchr(source, BREAKS_THE_BUILD)) return sd_fail(err, SD_FAILED, "syntax error");
  return mrt_value_copy(mrt_bytes_value(sd_bytes_of(source)), result, err);
}

typedef struct memory_module {
  mrt_module module;
  bool changes_output;
} memory_module;

static sd_status kernel(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, call->args[0]);
  SD_FUZZ_REQUIRE(tensor->size == 12, "wrong-result", "an argument has the wrong shape or type");
  memset(tensor->dl.data, ((memory_module *)call->environment)->changes_output, tensor->size);
  return SD_OK;
}

static sd_status find_kernel(mrt_module *module, const char *name, sd_deadline deadline,
                             mrt_function **out, sd_error *err) {
  return mrt_function_new(kernel, module, out, err);
}

static sd_status load(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  static const mrt_type type = {.name = "module in memory", .parent = &mrt_module_type};
  memory_module *module = mrt_object_new(&type, sizeof *module);
  module->module.find = find_kernel;
  sd_bytes artifact = call->args[0].bytes;
  module->changes_output = memchr(artifact.data, CHANGES_THE_OUTPUT, artifact.size);
  *result = mrt_object_value(module);
  return SD_OK;
}

static void make_problem(scenario *s, sd_fuzz_input *input) {
  static const char *const bad_parameters[] = {"P", "=a", "1P=a", "P=", "P=a,", "P=a b"};
  static const char *const bad_arguments[] = {"int16", "real[2]", "int16[]", "int16[2,3] "};
  size_t mistake = sd_fuzz_byte(input);
  mrt_space *space = &s->problem.space;
  sd_error err;
  REQUIRE_STATUS(mrt_space_set(space, bad_parameters[mistake % SD_COUNT(bad_parameters)], &err),
                 SD_INVALID, &err);
  REQUIRE_STATUS(
      mrt_problem_add_argument(&s->problem, bad_arguments[mistake % SD_COUNT(bad_arguments)], &err),
      SD_INVALID, &err);
  s->parameter_count = sd_fuzz_below(input, PARAMETERS_MAX + 1);
  s->size = 1;
  if (s->parameter_count)
    SD_FUZZ_REQUIRE_OK(mrt_space_set(space, "P_0=to,be,replaced", &err), &err);
  for (size_t i = 0; i < s->parameter_count; i++) {
    char *end = s->parameters[i] + sprintf(s->parameters[i], "P_%zu", i);
    size_t first = sd_fuzz_byte(input);
    s->size *= s->value_counts[i] = 1 + sd_fuzz_below(input, VALUES_MAX);
    for (size_t value = 0; value < s->value_counts[i]; value++)
      end += sprintf(end, "%c%c", value ? ',' : '=', LETTERS[(first + value) % strlen(LETTERS)]);
    SD_FUZZ_STEP("try %s", s->parameters[i]);
    SD_FUZZ_REQUIRE_OK(mrt_space_set(space, s->parameters[i], &err), &err);
  }
  s->has_output = sd_fuzz_flag(input);
  SD_FUZZ_REQUIRE_OK(
      mrt_problem_add_argument(&s->problem, s->has_output ? "out:int16[2,3]" : "float32[3]", &err),
      &err);
}

// Of candidate 0, which decides what the output must be.
static bool reference_has(const scenario *s, char letter) {
  return s->parameters[0][strlen("P_0=")] == letter || s->parameters[1][strlen("P_0=")] == letter;
}

static bool trial_has(const mrt_trial *trial, char letter) {
  for (const char *const *define = trial->defines; *define; define++)
    if (strchr(*define, letter)) return true;
  return false;
}

static size_t candidate_of(const scenario *s, const mrt_trial *trial) {
  size_t candidate = 0;
  for (size_t i = 0; i < s->parameter_count; i++) {
    const char *values = s->parameters[i] + strlen("P_0="), *define = trial->defines[i];
    const char *value = define ? strstr(values, define + strlen("P_0=")) : NULL;
    SD_FUZZ_REQUIRE(value, "wrong-result", "a candidate is not of the space");
    candidate = candidate * s->value_counts[i] + (size_t)(value - values) / 2;
  }
  return candidate;
}

// Returns how many were measured.
static size_t check_trials(const scenario *s) {
  bool tried[CANDIDATES_MAX] = {0};
  size_t measured = 0;
  for (size_t i = 0; i < s->search.count; i++) {
    const mrt_trial *trial = &s->search.trials[i];
    size_t candidate = candidate_of(s, trial);
    SD_FUZZ_REQUIRE(!tried[candidate] && (s->search.count < s->size || candidate == i),
                    "wrong-result", "a candidate is tried twice, or out of order");
    tried[candidate] = true;
    bool is_wrong = s->has_output &&
                    trial_has(trial, CHANGES_THE_OUTPUT) != reference_has(s, CHANGES_THE_OUTPUT);
    mrt_outcome expected = trial_has(trial, BREAKS_THE_BUILD) ? MRT_BUILD_ERROR
                           : is_wrong                         ? MRT_RUN_ERROR
                                                              : MRT_MEASURED;
    SD_FUZZ_REQUIRE(trial->outcome == expected && !trial->artifact, "wrong-result",
                    "a candidate ended as %s, not %s, or kept its artifact",
                    mrt_outcome_name(trial->outcome), mrt_outcome_name(expected));
    if (expected != MRT_MEASURED) continue;
    measured++;
    const double *samples = (const double *)(const void *)trial->samples->data;
    SD_FUZZ_REQUIRE(samples[0] <= samples[1] && samples[1] <= samples[2] &&
                        trial->seconds == samples[1],
                    "wrong-result", "a time is not the median of its sorted samples");
    SD_FUZZ_REQUIRE(s->board.best && s->board.best->seconds <= trial->seconds, "wrong-result",
                    "the best candidate is not the fastest");
  }
  return measured;
}

static size_t count_in(const char *text, const char *part) {
  size_t count = 0;
  for (; (text = strstr(text, part)); text++) count++;
  return count;
}

static void check_table(const scenario *s, size_t measured, size_t rows_max) {
  SD_AUTO_FREE char *table = NULL;
  size_t size = 0, rows = measured < rows_max ? measured : rows_max;
  FILE *out = open_memstream(&table, &size);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_ranking_print(out, &s->problem, &s->search, rows_max, &err), &err);
  fclose(out);
  char tally[64];
  snprintf(tally, sizeof tally, "%zu of %zu measured", measured, s->search.count);
  SD_FUZZ_REQUIRE(strstr(table, tally) && count_in(table, "\n") == rows + (rows > 0) + 1 &&
                      (strncmp(table, "rank", 4) == 0) == (rows > 0) && !strstr(table, "GFLOP") &&
                      !strstr(table, "; ") == (measured == s->search.count) &&
                      !strstr(table, "timeout") && !strstr(table, "not finished") &&
                      count_in(table, "P_") == rows * s->parameter_count,
                  "wrong-result", "the table of a search reads: %s", table);
}

static void check_json(const scenario *s, size_t measured) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/mrt-fuzz-%d.json", sd_temp_root(), getpid());
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_ranking_save(path, &s->search, &err), &err);
  json_auto_t *root = json_load_file(path, 0, NULL);
  unlink(path);
  const json_t *candidates = json_object_get(root, "candidates");
  double previous_s = 0;
  for (size_t i = 0; i < s->search.count; i++) {
    const json_t *each = json_array_get(candidates, i);
    double seconds = json_real_value(json_object_get(each, "seconds"));
    bool is_in_place = i < measured ? seconds >= previous_s &&
                                          json_array_size(json_object_get(each, "samples")) == 3
                                    : json_string_length(json_object_get(each, "message")) > 0;
    SD_FUZZ_REQUIRE(is_in_place &&
                        json_object_size(json_object_get(each, "parameters")) == s->parameter_count,
                    "wrong-result", "candidate %zu of the saved ranking is wrong", i);
    previous_s = seconds;
  }
}

static bool show_progress(void *board, const mrt_trial *trial) {
  mrt_status_board_update(board, trial);
  return true;
}

static mrt_search_options pick_options(sd_fuzz_input *input) {
  mrt_search_options options = {mrt_builder_defaults(), mrt_runner_defaults()};
  options.builder.compiler = NULL;
  options.builder.compile_function = "compile";
  options.builder.pool.workers = 1;
  options.builder.pool.make_host = options.runner.pool.make_host = memory_host_new;
  options.runner.pool.supervised = false;
  options.runner.load_function = "load";
  options.runner.timing.repeat = 3;
  options.trials_max = sd_fuzz_below(input, CANDIDATES_MAX);
  options.batch_size = 1 + sd_fuzz_below(input, 4);
  options.overlap = sd_fuzz_flag(input);
  options.seed = sd_fuzz_byte(input);
  SD_FUZZ_STEP("search at most %zu candidates (0: all), in batches of %zu", options.trials_max,
               options.batch_size);
  return options;
}

static void run(sd_fuzz_input *input) {
  scenario s = {0};
  make_problem(&s, input);
  mrt_search_options options = pick_options(input);
  SD_AUTO_FREE char *shown = NULL;
  size_t size = 0;
  s.board = (mrt_status_board){open_memstream(&shown, &size), &s.search};
  options.progress = (mrt_progress){show_progress, &s.board};
  bool lacks_reference = s.has_output && reference_has(&s, BREAKS_THE_BUILD);
  sd_error err;
  REQUIRE_STATUS(mrt_search_run(&s.problem, &options, &s.search, &err),
                 lacks_reference ? SD_FAILED : SD_OK, &err);
  fclose(s.board.out);
  if (!lacks_reference) {
    size_t count = options.trials_max && options.trials_max < s.size ? options.trials_max : s.size;
    size_t measured = check_trials(&s);
    SD_FUZZ_REQUIRE(s.search.count == count && count_in(shown, "\n[") == count &&
                        count_in(shown, "s\n") >= measured &&
                        count_in(shown, "\n    ") == count - measured,
                    "wrong-result", "a search of %zu candidates showed: %s", count, shown);
    check_table(&s, measured, 1 + sd_fuzz_below(input, 4));
    check_json(&s, measured);
  }
  mrt_search_free(&s.search);
  mrt_problem_free(&s.problem);
}

static void set_up(void) {
  register_code("compile", compile);
  register_code("load", load);
}

SD_FUZZ_TARGET(.summary = "a search, from its parameters to its ranking", .is_sequence = true,
               .input_bytes_max = 12, .set_up = set_up, .run = run);
