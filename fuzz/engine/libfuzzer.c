#include <inttypes.h>
#include <math.h>

#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"

static sd_status check(sd_error *err) { return SD_OK; }

static void add_limits(const sd_conditions *conditions, sd_strings *argv) {
  sd_strings_add(argv, "-timeout=%.0f", ceil(conditions->input_timeout_s));
  sd_strings_add(argv, "-rss_limit_mb=0"); // we watch that
  sd_strings_add(argv, "-malloc_limit_mb=%" PRId64, conditions->memory_mb_max);
  sd_strings_add(argv, "-report_slow_units=%d", INT32_MAX);
  sd_strings_add(argv, "-print_funcs=0");
  if (conditions->device) sd_strings_add(argv, "-detect_leaks=0");
}

static sd_status start(sd_turn *turn, sd_fuzz_process *out, sd_error *err) {
  const sd_subject *subject = turn->subject;
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add(&argv, "%s", subject->programs[SD_LIBFUZZER]);
  add_limits(turn->conditions, &argv);
  // This runs a second over, so a signal ends the turn first, unless the target has taken that
  // signal for itself, as PoCL does.
  sd_strings_add(&argv, "-max_total_time=%.0f", fmax(1, ceil(turn->seconds)));
  sd_strings_add(&argv, "-seed=%" PRIu32, turn->seed);
  sd_strings_add(&argv, "-print_final_stats=1");
  sd_strings_add(&argv, "-artifact_prefix=%s/failing/", turn->folder);
  if (subject->dictionary) sd_strings_add(&argv, "-dict=%s", subject->dictionary);
  // The bookkeeping of this schedule takes up to a third of the time of a sequence target.
  if (subject->is_sequence) sd_strings_add(&argv, "-entropic=0");
  if (subject->input_bytes_max) {
    sd_strings_add(&argv, "-max_len=%zu", subject->input_bytes_max);
    // The usual slow growth of inputs would start again with every turn.
    sd_strings_add(&argv, "-len_control=0");
  }
  sd_strings_add(&argv, "%s", turn->corpus);
  SD_AUTO_STRINGS env = {0};
  sd_fuzz_environment(turn->conditions, SD_PURPOSE_FUZZ, &env);
  sd_spawn_options options = {.argv = sd_strings_argv(&argv),
                              .env = sd_strings_argv(&env),
                              .stdout_fd = subject->is_script ? SD_FD_INHERIT : SD_FD_NULL};
  return sd_fuzz_process_start(options, turn->conditions->memory_mb_max, out, err);
}

// "0x41,0xa,": how libFuzzer prints a short failing input.
static void read_printed_input(sd_turn *turn, const char *line) {
  sd_buffer_clear(&turn->failing_input);
  for (char *end; strncmp(line, "0x", 2) == 0; line = end + 1) {
    uint8_t byte = (uint8_t)strtoul(line, &end, 16);
    if (*end != ',') break;
    sd_buffer_append(&turn->failing_input, &byte, 1);
  }
}

static void read_line(sd_turn *turn, pid_t pid, const char *line) {
  static const char final_runs[] = "stat::number_of_executed_units:", edges[] = " cov: ";
  if (line[0] == '#' && strstr(line, edges)) {
    turn->runs = strtoll(line + 1, NULL, 10);
    turn->edges = strtoll(strstr(line, edges) + strlen(edges), NULL, 10);
  } else if (strncmp(line, final_runs, strlen(final_runs)) == 0) {
    turn->runs = strtoll(line + strlen(final_runs), NULL, 10);
  } else if (strncmp(line, "0x", 2) == 0 && line[strlen(line) - 1] == ',') {
    read_printed_input(turn, line);
  }
}

// Its output says it all, and it ends by itself at its first failure.
static void read_status(sd_turn *turn) {}

static sd_status collect(const char *folder, const char *corpus, sd_strings *failing,
                         sd_error *err) {
  SD_AUTO_FREE char *saved = sd_format("%s/failing", folder);
  sd_list_files(saved, failing);
  return SD_OK;
}

static bool is_hang(const char *path) { return strncmp(sd_base_name(path), "timeout-", 8) == 0; }

static void add_rerun_options(const sd_conditions *conditions, sd_strings *argv) {
  // Its alarm and its memory thread would look like timers to the hang diagnosis. Atheris has
  // an alarm of its own, every timeout / 2 + 1 seconds, and only -2 switches off both.
  sd_strings_add_all(argv, (const char *[]){"-timeout=-2", "-rss_limit_mb=0", "-detect_leaks=0",
                                            "-exact_artifact_path=/dev/null", NULL});
  sd_strings_add(argv, "-malloc_limit_mb=%" PRId64, conditions->memory_mb_max);
}

static sd_status prune(const sd_subject *subject, const sd_conditions *conditions, const char *from,
                       const char *to, bool by_edges_alone, sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add(&argv, "%s", subject->programs[SD_LIBFUZZER]);
  add_limits(conditions, &argv);
  if (by_edges_alone)
    sd_strings_add_all(&argv, (const char *[]){"-use_counters=0", "-set_cover_merge=1", NULL});
  sd_strings_add_all(
      &argv, (const char *[]){"-merge=1", "-exact_artifact_path=/dev/null", to, from, NULL});
  SD_AUTO_STRINGS env = {0};
  sd_fuzz_environment(conditions, SD_PURPOSE_FUZZ, &env);
  sd_spawn_options options = {.argv = sd_strings_argv(&argv), .env = sd_strings_argv(&env)};
  return sd_fuzz_run_to_end(options, conditions->memory_mb_max, err);
}

const sd_engine sd_libfuzzer = {.name = "libfuzzer",
                                .title = "libFuzzer",
                                .mark = "ERROR: libFuzzer",
                                .check = check,
                                .start = start,
                                .read_line = read_line,
                                .read_status = read_status,
                                .finish_signal = SIGUSR1,
                                .collect = collect,
                                .is_hang = is_hang,
                                .add_rerun_options = add_rerun_options,
                                .prune = prune};
