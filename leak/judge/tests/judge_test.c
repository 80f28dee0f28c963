// The verdict on histories that are written by hand, with no process behind them.
#include "leak/judge/judge.h"

#include "testing/test.h"

enum { NO_STACK, MAKE_SPAN, MAKE_NODE, OPEN_SESSION };
static const char *const functions[] = {NULL, "make_span", "make_node", "open_session"};

static void add_stack(sd_history *history, uint32_t id, const sd_frame *frames, size_t count) {
  SD_AUTO_STACK names = {0};
  for (size_t i = 0; i < count; i++) sd_stack_add_frame(&names, &frames[i]);
  sd_history_name_stack(history, sd_history_add_stack(history, id, &id, 1), &names);
}

static sd_history history_of(uint64_t trials) {
  sd_history history = {.trials = trials, .by_marks = true};
  sd_history_add_lifetime(&history, 1, "tuner")->last_sample = trials - 1;
  for (uint64_t trial = 1; trial <= trials; trial++)
    *SD_PUSH(&history.samples) = (sd_sample){(double)trial, trial, true};
  for (uint32_t id = MAKE_SPAN; id < SD_COUNT(functions); id++) {
    sd_frame frame = {(char *)functions[id], .module = (char *)"/lib/libtuner.so.2", .offset = id};
    add_stack(&history, id, &frame, 1);
  }
  return history;
}

static sd_lifetime *add_worker(sd_history *history, pid_t pid, size_t first, size_t last) {
  sd_lifetime *worker = sd_history_add_lifetime(history, pid, "worker");
  worker->command_hash = 1;
  worker->first_sample = first;
  worker->last_sample = last;
  return worker;
}

// Gains one item of `bytes` in each trial, or with a negative `direction` loses one.
static sd_series *add_slope(sd_lifetime *holder, sd_resource resource, uint32_t stack,
                            int64_t bytes, int direction) {
  sd_series *series = sd_lifetime_add_series(holder, resource, stack);
  for (size_t i = holder->first_sample; i <= holder->last_sample; i++) {
    int64_t items = (direction < 0 ? 1000 : 0) + direction * (int64_t)(i - holder->first_sample);
    sd_series_record(series, i, (sd_amount){{[SD_BYTES] = items * bytes, [SD_ITEMS] = items}});
  }
  return series;
}

static sd_report *judged(const sd_history *history, const sd_leak_rules *rules) {
  sd_report *report = sd_report_new("leak");
  sd_leak_judge(history, rules ? rules : &(sd_leak_rules){0}, report);
  return report;
}

static double per_trial(const sd_finding *finding) { return finding->growth.per_trial; }

SD_TEST(twenty_trials_are_the_least_that_is_judged) {
  for (uint64_t trials = 19; trials <= 20; trials++) {
    SD_AUTO_HISTORY history = history_of(trials);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_expect_int(sd_report_verdict(report),
                  trials < 20 ? SD_VERDICT_INCONCLUSIVE : SD_VERDICT_CLEAN);
  }
}

SD_TEST(one_leak_in_many_workers_is_one_finding) {
  SD_AUTO_HISTORY history = history_of(60);
  for (pid_t pid = 10; pid < 13; pid++)
    add_slope(add_worker(&history, pid, 0, 59), SD_RESOURCE_HEAP, MAKE_SPAN, pid == 11 ? 200 : 100,
              1);
  SD_AUTO(sd_report) *report = judged(&history, NULL);
  sd_require(report->findings.count == 1);
  sd_expect_int(report->findings.items[0]->culprit_pid, 11);
  sd_expect_int(per_trial(report->findings.items[0]), 400);
}

SD_TEST(python_heap_without_a_stack_is_part_of_a_descriptor_but_not_of_a_file_or_loaded_code) {
  static const struct {
    sd_resource resource;
    uint32_t stack;
    size_t findings;
  } rows[] = {{SD_RESOURCE_FD, OPEN_SESSION, 1},
              {SD_RESOURCE_FILE, OPEN_SESSION, 2},
              {SD_RESOURCE_LIBRARY, NO_STACK, 2}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO_HISTORY history = history_of(60);
    sd_lifetime *worker = add_worker(&history, 10, 0, 59);
    worker->runs_python = true;
    add_slope(worker, rows[i].resource, rows[i].stack, 8192, 1);
    add_slope(worker, SD_RESOURCE_HEAP, NO_STACK, 20000, 1);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_expect_int(report->findings.count, rows[i].findings);
  }
}

SD_TEST(two_leaks_are_two_findings_unless_one_points_to_the_other) {
  for (int linked = 0; linked < 2; linked++) {
    SD_AUTO_HISTORY history = history_of(60);
    sd_lifetime *worker = add_worker(&history, 10, 0, 59);
    sd_series *spans = add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
    add_slope(worker, SD_RESOURCE_HEAP, MAKE_NODE, 1000, 1);
    if (linked) sd_series_link(spans, MAKE_NODE);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_require(report->findings.count == (linked ? 1U : 2U));
    sd_expect_int(per_trial(report->findings.items[0]), linked ? 1048 : 1000);
  }
}

SD_TEST(only_a_descriptors_own_memory_is_its_side_effect) {
  SD_AUTO_HISTORY history = history_of(60);
  sd_lifetime *worker = add_worker(&history, 10, 0, 59);
  worker->fd_limit = (sd_limit){"its limit", 500};
  add_slope(worker, SD_RESOURCE_FD, OPEN_SESSION, 0, 1);
  add_slope(worker, SD_RESOURCE_HEAP, OPEN_SESSION, 200, 1);
  add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
  SD_AUTO(sd_report) *report = judged(&history, NULL);
  sd_require(report->findings.count == 2);
  const sd_finding *descriptors = report->findings.items[0];
  sd_expect_text(descriptors->kind, "fd-growth");
  sd_expect_int(sd_json_real(json_object_get(descriptors->details, "limit"), "trials_left"), 500);
  sd_expect_int(per_trial(report->findings.items[1]), 48);
}

SD_TEST(growth_that_only_replaces_other_blocks_is_no_leak) {
  for (int64_t drained = 100; drained <= 1000; drained *= 10) {
    SD_AUTO_HISTORY history = history_of(60);
    sd_lifetime *worker = add_worker(&history, 10, 0, 59);
    add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 100, 1);
    add_slope(worker, SD_RESOURCE_HEAP, MAKE_NODE, drained, -1);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_expect_int(sd_report_verdict(report),
                  drained == 100 ? SD_VERDICT_CLEAN : SD_VERDICT_FINDINGS);
  }
}

SD_TEST(a_worker_is_judged_by_how_long_it_lives) {
  static const struct {
    const char *name;
    size_t first_life, second_life;
    sd_verdict want;
  } rows[] = {{"killed at the end", 59, 0, SD_VERDICT_FINDINGS},
              {"killed after two thirds", 40, 0, SD_VERDICT_FINDINGS},
              {"killed before the middle", 20, 0, SD_VERDICT_FINDINGS},
              {"too short-lived to matter", 19, 0, SD_VERDICT_CLEAN},
              {"replaced at the middle", 30, 30, SD_VERDICT_CLEAN},
              {"replaced after two thirds", 40, 20, SD_VERDICT_CLEAN},
              {"replaced once, early", 5, 55, SD_VERDICT_FINDINGS},
              {"replaced once, when it had grown too large", 55, 5, SD_VERDICT_FINDINGS}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_HISTORY history = history_of(60);
    size_t change = rows[i].first_life;
    add_slope(add_worker(&history, 10, 0, change - 1), SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
    if (rows[i].second_life)
      add_slope(add_worker(&history, 11, change, 59), SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_expect_int(sd_report_verdict(report), rows[i].want);
  }
}

SD_TEST(only_a_lasting_blind_spot_rules_out_clean) {
  for (size_t last = 3; last < 60; last += 56) {
    SD_AUTO_HISTORY history = history_of(60);
    add_worker(&history, 10, 0, last)->unseen = sd_copy_text("it is linked statically");
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_expect_int(sd_report_verdict(report),
                  last == 3 ? SD_VERDICT_CLEAN : SD_VERDICT_INCONCLUSIVE);
  }
}

SD_TEST(rules_accept_what_they_name_and_no_more) {
  static const struct {
    const char *allowance, *pattern;
    size_t findings;
  } rows[] = {{"heap=1048", NULL, 0},     {"heap-growth=2KiB", NULL, 0}, {"heap=1000", NULL, 2},
              {"fd=2k", NULL, 2},         {NULL, "make_node", 1},        {NULL, "make_*", 0},
              {NULL, "make", 2},          {NULL, "libtuner", 0},         {NULL, "libtuner.so", 0},
              {"heap=48", "make_node", 0}};
  SD_AUTO_HISTORY history = history_of(60);
  sd_lifetime *worker = add_worker(&history, 10, 0, 59);
  add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
  add_slope(worker, SD_RESOURCE_HEAP, MAKE_NODE, 1000, 1);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].allowance ? rows[i].allowance : rows[i].pattern);
    SD_CLEANUP(sd_leak_rules_free) sd_leak_rules rules = {0};
    sd_error err;
    if (rows[i].allowance)
      sd_require_ok(sd_leak_rules_allow(&rules, rows[i].allowance, &err), &err);
    if (rows[i].pattern) sd_strings_add(&rules.suppressed, "%s", rows[i].pattern);
    SD_AUTO(sd_report) *report = judged(&history, &rules);
    sd_expect_int(report->findings.count, rows[i].findings);
    sd_expect_int(report->notes.count, 2 - rows[i].findings);
  }
}

SD_TEST(a_bad_allowance_says_what_to_write) {
  static const char *const rows[][2] = {{"heap", "KIND=AMOUNT"},
                                        {"heap=-1", "KIND=AMOUNT"},
                                        {"heap=4x", "KIND=AMOUNT"},
                                        {"haep=4", "nearest is heap"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i][0]);
    sd_error err;
    sd_require(sd_leak_rules_allow(&(sd_leak_rules){0}, rows[i][0], &err) == SD_INVALID);
    sd_expect_contains(err.message, rows[i][1]);
  }
}

SD_TEST(only_a_worker_with_the_same_parent_and_command_line_replaces_another) {
  for (int differs = 0; differs < 3; differs++) {
    SD_AUTO_HISTORY history = history_of(60);
    add_slope(add_worker(&history, 10, 0, 29), SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
    sd_lifetime *next = add_worker(&history, 11, 30, 59);
    next->parent += differs == 1;
    next->command_hash += differs == 2;
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_require(report->findings.count == 1);
    sd_expect_int(sd_report_verdict(report), differs ? SD_VERDICT_FINDINGS : SD_VERDICT_CLEAN);
  }
}

SD_TEST(a_process_that_fell_between_the_samples_is_named) {
  for (int replaced = 0; replaced < 2; replaced++) {
    SD_AUTO_HISTORY history = history_of(60);
    SD_EACH(sample, &history.samples) history.trials = sample->trials *= 100;
    add_worker(&history, 10, 50, 55);
    if (replaced) add_worker(&history, 11, 56, 59);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_require(report->unseen.count == (replaced ? 0U : 1U));
    if (!replaced) sd_expect_contains(report->unseen.items[0], "pid 10 (worker)");
  }
}

SD_TEST(when_growth_is_an_error) {
  static const struct {
    const char *name;
    sd_resource resource;
    int bytes;
    sd_leak_rules rules;
    bool no_marks;
    sd_level want;
  } rows[] = {
      {"leak: any heap", SD_RESOURCE_HEAP, 48, {.has_run_defaults = false}, false, SD_LEVEL_ERROR},
      {"leak: few objects",
       SD_RESOURCE_PYTHON_OBJECTS,
       8191,
       {.has_run_defaults = false},
       false,
       SD_LEVEL_WARNING},
      {"leak: many objects",
       SD_RESOURCE_PYTHON_OBJECTS,
       8192,
       {.has_run_defaults = false},
       false,
       SD_LEVEL_ERROR},
      {"leak: few objects, at 0",
       SD_RESOURCE_PYTHON_OBJECTS,
       500,
       {.has_min_growth = true},
       false,
       SD_LEVEL_ERROR},
      {"leak: under what is given",
       SD_RESOURCE_MAPPING,
       4096,
       {.has_min_growth = true, .min_growth = 5000},
       false,
       SD_LEVEL_WARNING},
      {"leak: no marks", SD_RESOURCE_HEAP, 48, {.has_run_defaults = false}, true, SD_LEVEL_ERROR},
      {"run: little heap",
       SD_RESOURCE_HEAP,
       8191,
       {.has_run_defaults = true},
       false,
       SD_LEVEL_WARNING},
      {"run: much heap", SD_RESOURCE_HEAP, 8192, {.has_run_defaults = true}, false, SD_LEVEL_ERROR},
      {"run: little heap, at 0",
       SD_RESOURCE_HEAP,
       48,
       {.has_min_growth = true, .has_run_defaults = true},
       false,
       SD_LEVEL_ERROR},
      {"run: descriptors", SD_RESOURCE_FD, 0, {.has_run_defaults = true}, false, SD_LEVEL_ERROR},
      {"run: small device buffers",
       SD_RESOURCE_CL_BUFFER,
       16,
       {.has_run_defaults = true},
       false,
       SD_LEVEL_ERROR},
      {"run: no marks", SD_RESOURCE_FD, 0, {.has_run_defaults = true}, true, SD_LEVEL_WARNING}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_HISTORY history = history_of(60);
    if (rows[i].no_marks) {
      history.trials = history.by_marks = false;
      SD_EACH(sample, &history.samples) *sample = (sd_sample){sample->seconds};
    }
    add_slope(add_worker(&history, 10, 0, 59), rows[i].resource, MAKE_SPAN, rows[i].bytes, 1);
    SD_AUTO(sd_report) *report = judged(&history, &rows[i].rules);
    sd_require(report->findings.count == 1);
    sd_expect_int(report->findings.items[0]->level, rows[i].want);
    sd_expect_int(report->notes.count, rows[i].no_marks && rows[i].rules.has_run_defaults);
  }
}

SD_TEST(resident_memory_is_reported_if_nothing_counted_explains_it) {
  static const struct {
    const char *name;
    bool heap_grows, hides_objects;
    const char *of;
    sd_level want;
  } rows[] = {{"a table that fills", false, false, "resident memory", SD_LEVEL_WARNING},
              {"free-threaded Python", false, true, "resident memory", SD_LEVEL_ERROR},
              {"an ordinary leak", true, false, "heap", SD_LEVEL_ERROR}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_HISTORY history = history_of(60);
    sd_lifetime *worker = add_worker(&history, 10, 0, 59);
    worker->hides_objects = rows[i].hides_objects;
    add_slope(worker, SD_RESOURCE_RESIDENT, NO_STACK, 1 << 20, 1);
    if (rows[i].heap_grows) add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 1 << 20, 1);
    SD_AUTO(sd_report) *report = judged(&history, NULL);
    sd_require(report->findings.count == 1);
    sd_expect_text(report->findings.items[0]->growth.of, rows[i].of);
    sd_expect_int(report->findings.items[0]->level, rows[i].want);
  }
}

SD_TEST(a_process_from_which_the_shim_steps_aside_late_is_named) {
  SD_AUTO_HISTORY history = history_of(60);
  add_worker(&history, 10, 0, 54);
  add_worker(&history, 10, 55, 59)->unseen = sd_copy_text("it calls mlockall");
  SD_AUTO(sd_report) *report = judged(&history, NULL);
  sd_expect_int(sd_report_verdict(report), SD_VERDICT_INCONCLUSIVE);
}

SD_TEST(keys_and_values_in_one_array_are_one_leak) {
  SD_AUTO_HISTORY history = history_of(60);
  sd_lifetime *worker = add_worker(&history, 10, 0, 59);
  add_slope(worker, SD_RESOURCE_HEAP, MAKE_SPAN, 48, 1);
  add_slope(worker, SD_RESOURCE_HEAP, MAKE_NODE, 1000, 1);
  sd_series *array = sd_lifetime_add_series(worker, SD_RESOURCE_HEAP, OPEN_SESSION);
  sd_series_record(array, 0, (sd_amount){{[SD_BYTES] = 64, [SD_ITEMS] = 1}});
  sd_series_record(array, 4, (sd_amount){{[SD_BYTES] = 1024, [SD_ITEMS] = 1}});
  sd_series_link(array, MAKE_SPAN);
  sd_series_link(array, MAKE_NODE);
  SD_AUTO(sd_report) *report = judged(&history, NULL);
  sd_expect_int(report->findings.count, 1);
}
