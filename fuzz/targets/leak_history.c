// Links: sd_leak
#include "fuzz/support/target.h"
#include "leak/judge/growth.h"

enum { STACKS = 16, DEPTH = 4 };

// A stack's number spells its calls, so stacks share their innermost ones in every way.
static void add_stacks(sd_history *history) {
  static const char *const names[] = {NULL, "main", "make(int)"};
  for (uint32_t id = 1; id < STACKS; id++) {
    uint32_t calls[DEPTH];
    SD_AUTO_STACK stack = {0};
    for (size_t i = 0; id >> i; i++) {
      calls[i] = 1 + (id >> i & 1);
      sd_stack_add_frame(&stack,
                         &(sd_frame){.function = (char *)names[calls[i]], .offset = calls[i]});
    }
    sd_history_name_stack(history, sd_history_add_stack(history, id, calls, stack.frames.count),
                          &stack);
  }
}

// Returns whether it ever rises.
static bool add_series(sd_lifetime *lifetime, sd_fuzz_input *input) {
  sd_resource resource = (sd_resource)sd_fuzz_below(input, SD_RESOURCES);
  sd_series *series =
      sd_lifetime_add_series(lifetime, resource, (uint32_t)sd_fuzz_below(input, STACKS));
  sd_series_link(series, (uint32_t)sd_fuzz_below(input, STACKS));
  bool has_bytes = sd_words_for(resource)->in_bytes, has_items = sd_words_for(resource)->items;
  bool rises = false;
  int64_t level = 0;
  for (size_t sample = lifetime->first_sample; sample <= lifetime->last_sample; sample++) {
    int64_t change = sd_fuzz_byte(input) - 128;
    rises |= change > 0;
    level += change;
    sd_series_record(
        series, sample,
        (sd_amount){{[SD_BYTES] = has_bytes * level * 48, [SD_ITEMS] = has_items * level}});
  }
  return rises;
}

static void run(sd_fuzz_input *input) {
  SD_AUTO_HISTORY history = {0};
  add_stacks(&history);
  sd_history_add_lifetime(&history, 1, "tuner");
  size_t samples = 1 + sd_fuzz_below(input, 64);
  history.by_marks = sd_fuzz_flag(input);
  for (size_t i = 0; i < samples; i++)
    *SD_PUSH(&history.samples) =
        (sd_sample){(double)i / 10, history.trials += history.by_marks, history.by_marks};
  bool rises = false;
  for (pid_t pid = 2; input->size && pid < 6; pid++) {
    sd_lifetime *worker = sd_history_add_lifetime(&history, pid, "worker");
    worker->runs_python = sd_fuzz_flag(input);
    worker->first_sample = sd_fuzz_below(input, samples);
    worker->last_sample =
        worker->first_sample + sd_fuzz_below(input, samples - worker->first_sample);
    for (size_t count = sd_fuzz_below(input, 6); count; count--) rises |= add_series(worker, input);
  }

  SD_AUTO(sd_report) *report = sd_report_new("leak");
  sd_leak_judge(&history, &(sd_leak_rules){0}, report);
  SD_FUZZ_REQUIRE(rises || !report->findings.count, "wrong-result", "growth where nothing rose");
  SD_FUZZ_REQUIRE(samples >= SD_TRIALS_MIN || sd_report_verdict(report) == SD_VERDICT_INCONCLUSIVE,
                  "wrong-result", "a verdict on too few samples");
  SD_EACH(finding, &report->findings) {
    const sd_growth_figure *growth = &(*finding)->growth;
    SD_FUZZ_REQUIRE((history.by_marks ? growth->per_trial : growth->per_second) > 0, "wrong-result",
                    "a finding without growth");
  }
}

SD_FUZZ_TARGET(.summary = "the leak verdict on any series", .input_bytes_max = 1024, .run = run);
