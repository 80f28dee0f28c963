// Chooses the samples to judge, and the causes to list.
#include <inttypes.h>
#include <math.h>

#include "leak/judge/growth.h"

enum { FINDINGS_MAX = 20, MEMORY_WARNINGS_MAX = 3 };

typedef struct timeline {
  SD_LIST(double) x;
  SD_LIST(size_t) samples;
  sd_axis axis;
} timeline;

static void timeline_free(timeline *line) {
  free(line->x.items);
  free(line->samples.items);
}

// Marks that come in bursts say how many trials there were, but not when.
static timeline choose_samples(const sd_history *history) {
  size_t marked = 0, count = history->samples.count;
  SD_EACH(sample, &history->samples) marked += sample->at_mark;
  bool in_trials = marked >= SD_TRIALS_MIN * 3 / 4 || (marked && count < SD_TRIALS_MIN);
  // By the clock, the last samples may fall among the program's cleaning up.
  if (!in_trials && count > SD_TRIALS_MIN) count -= count / 20;
  timeline line = {0};
  for (size_t i = 0; i < count; i++) {
    const sd_sample *sample = &history->samples.items[i];
    double x = in_trials ? (double)sample->trials : sample->seconds;
    if ((in_trials && !sample->at_mark) || (line.x.count && x <= line.x.items[line.x.count - 1]))
      continue;
    *SD_PUSH(&line.x) = x;
    *SD_PUSH(&line.samples) = i;
  }
  line.axis = (sd_axis){line.x.items, line.samples.items, line.x.count, in_trials};
  if (!in_trials && history->trials && count)
    line.axis.seconds_per_trial =
        history->samples.items[history->samples.count - 1].seconds / (double)history->trials;
  return line;
}

static bool is_enough(const sd_history *history, const sd_axis *axis, sd_strings *unseen) {
  if (history->by_marks && history->trials < SD_TRIALS_MIN)
    sd_strings_add(unseen,
                   "%" PRIu64 " trials ended, and a verdict needs %d\n  Run more trials, or check "
                   "that --mark matches the line that the program prints after each",
                   history->trials, SD_TRIALS_MIN);
  else if (axis->count < (axis->in_trials ? SD_TRIALS_MIN * 3 / 4 : SD_TRIALS_MIN))
    sd_strings_add(unseen,
                   "the run was over after %zu samples, and a verdict needs %d\n  Make it last at "
                   "least two seconds%s",
                   axis->count, SD_TRIALS_MIN,
                   history->by_marks ? ", or flush the output after each mark" : ", or use --mark");
  else return true;
  return false;
}

struct sd_leak_suspects {
  const sd_history *history;
  timeline line;
  sd_strings too_short, unseen;
  sd_growths growths;
};

sd_leak_suspects *sd_leak_search(const sd_history *history) {
  sd_leak_suspects *suspects = sd_alloc(1, sizeof *suspects);
  suspects->history = history;
  suspects->line = choose_samples(history);
  if (is_enough(history, &suspects->line.axis, &suspects->too_short))
    sd_search_lifetimes(history, &suspects->line.axis, &suspects->growths, &suspects->unseen);
  return suspects;
}

void sd_leak_suspects_free(sd_leak_suspects *suspects) {
  if (!suspects) return;
  timeline_free(&suspects->line);
  sd_strings_free(&suspects->too_short);
  sd_strings_free(&suspects->unseen);
  sd_growths_free(&suspects->growths);
  free(suspects);
}

sd_ids sd_leak_stacks_needed(const sd_leak_suspects *suspects, const sd_leak_rules *rules) {
  sd_ids stacks = {0};
  SD_EACH(growth, &suspects->growths) {
    size_t matched = sd_shares_matched(growth, rules);
    for (size_t i = 0; i < growth->shares.count && (i < SD_SHARES_SHOWN || i < matched); i++) {
      *SD_PUSH(&stacks) = growth->shares.items[i].series->stack;
      *SD_PUSH(&stacks) = growth->shares.items[i].series->via;
    }
  }
  return stacks;
}

typedef struct listing {
  const sd_history *history;
  const sd_growths *growths;
  const sd_leak_rules *rules;
  size_t findings, warnings, accepted, left_out;
  double bytes_left_out;
} listing;

static void list_cause(listing *list, size_t cause, sd_report *report) {
  const sd_growth *lead = &list->growths->items[cause];
  const char *pattern = lead->suppressed_by;
  bool accepted = pattern || sd_cause_is_allowed(list->growths, cause, list->rules);
  // In code that is not the user's, this is all but certain to be no leak.
  if (lead->downgrade == SD_DOWNGRADE_FREE_LISTS && !sd_stack_user_frame(&lead->stack)) return;
  if (accepted && ++list->accepted > FINDINGS_MAX) return;
  // Every line of a Python program that keeps a result is a cause, and most are of no interest.
  bool is_minor = lead->downgrade && sd_growth_is_memory(lead);
  if (!accepted &&
      (is_minor ? ++list->warnings > MEMORY_WARNINGS_MAX : ++list->findings > FINDINGS_MAX)) {
    list->left_out++;
    if (sd_growth_is_memory(lead))
      list->bytes_left_out += sd_cause_rate(list->growths, cause, NULL);
    return;
  }
  SD_AUTO(sd_finding) *finding = sd_describe_cause(list->history, list->growths, cause);
  if (pattern) sd_strings_add(&report->notes, "suppressed by '%s': %s", pattern, finding->summary);
  else if (accepted) sd_strings_add(&report->notes, "within the allowance: %s", finding->summary);
  else sd_report_add(report, SD_MOVE(finding));
}

typedef struct ranked_cause {
  size_t cause;
  bool is_warning;
  double bytes; // of a warning about memory, and else infinite
} ranked_cause;

static int compare_causes(const void *first, const void *second) {
  const ranked_cause *a = first, *b = second;
  if (a->is_warning != b->is_warning) return a->is_warning ? 1 : -1;
  if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
  return (a->cause > b->cause) - (a->cause < b->cause);
}

static void report_causes(const sd_history *history, const sd_leak_rules *rules,
                          sd_growths *growths, sd_report *report) {
  SD_AUTO_FREE ranked_cause *causes = sd_alloc(growths->count + 1, sizeof *causes);
  size_t count = 0;
  for (size_t cause = 0; cause < growths->count; cause++) {
    sd_growth *lead = &growths->items[cause];
    if (lead->cause != cause) continue;
    if (!lead->downgrade) lead->downgrade = sd_downgrade_of_cause(growths, cause, rules);
    bool is_minor = lead->downgrade && sd_growth_is_memory(lead);
    causes[count++] = (ranked_cause){cause, lead->downgrade != SD_DOWNGRADE_NONE,
                                     is_minor ? sd_cause_rate(growths, cause, NULL) : INFINITY};
  }
  qsort(causes, count, sizeof *causes, compare_causes);
  listing list = {history, growths, rules};
  for (size_t i = 0; i < count; i++) list_cause(&list, causes[i].cause, report);
  if (list.left_out)
    sd_strings_add(&report->notes,
                   "smaller causes of growth that are not listed: %zu, with %.0f bytes of memory "
                   "for each %s in all",
                   list.left_out, list.bytes_left_out, history->by_marks ? "trial" : "second");
}

static void summarise(const sd_history *history, const sd_axis *axis, sd_report *report) {
  size_t processes = history->lifetimes.count - 1;
  const char *plural = processes == 1 ? "" : "es";
  if (history->by_marks) {
    sd_set_text(&report->summary, "%" PRIu64 " trials, %zu samples of %zu process%s.",
                history->trials, axis->count, processes, plural);
    sd_json_set_integer(report->details, "trials", (int64_t)history->trials);
  } else {
    sd_set_text(&report->summary, "%.1f seconds, %zu samples of %zu process%s.",
                axis->count ? sd_axis_end(axis) : 0, axis->count, processes, plural);
  }
  report->series = sd_plot_totals(history, axis);
}

// One of which not even the command line could be read.
static bool has_hidden_process(const sd_history *history) {
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *lifetime = *each;
    if (lifetime->unseen && !lifetime->title &&
        lifetime->last_sample - lifetime->first_sample >= SD_LIFE_SAMPLES_MIN)
      return true;
  }
  return false;
}

static void report_gaps(const sd_leak_suspects *suspects, const sd_leak_rules *rules,
                        sd_report *report) {
  const char *const *unseen = sd_strings_argv(&suspects->unseen);
  if (rules->has_run_defaults && !suspects->history->by_marks) {
    sd_strings_add(
        &report->notes,
        "no trials were marked, so growth is at most a warning\n  To have it judged, give "
        "--mark with a pattern for the line that the job prints after each trial");
    // Growth could not have changed the verdict, so counts that are missing do not either.
    sd_strings_add_all(has_hidden_process(suspects->history) ? &report->unseen : &report->notes,
                       unseen);
    return;
  }
  // A hang cuts a run short, and may be one that a baseline accepts.
  bool has_hung = rules->has_run_defaults && sd_report_verdict(report) == SD_VERDICT_FINDINGS;
  sd_strings_add_all(has_hung ? &report->notes : &report->unseen,
                     sd_strings_argv(&suspects->too_short));
  sd_strings_add_all(&report->unseen, unseen);
}

void sd_leak_report(sd_leak_suspects *suspects, const sd_leak_rules *rules, sd_report *report) {
  const sd_history *history = suspects->history;
  const sd_axis *axis = &suspects->line.axis;
  summarise(history, axis, report);
  report_gaps(suspects, rules, report);
  if (history->by_marks && !axis->in_trials && !suspects->too_short.count)
    sd_strings_add(&report->notes, "the marks came in bursts, so the samples were taken by the "
                                   "clock, and growth for each trial is an average");
  sd_growths *growths = &suspects->growths;
  SD_EACH(growth, growths) {
    growth->stack = sd_history_frames(history, sd_growth_series(growth)->stack);
    growth->suppressed_by = sd_find_suppression(history, growth, rules);
    if (!growth->downgrade && sd_may_be_garbage(growth)) growth->downgrade = SD_DOWNGRADE_GARBAGE;
  }
  sd_merge_python_lines(growths);
  sd_group_causes(growths);
  report_causes(history, rules, growths, report);
}

void sd_leak_judge(const sd_history *history, const sd_leak_rules *rules, sd_report *report) {
  SD_AUTO(sd_leak_suspects) *suspects = sd_leak_search(history);
  sd_leak_report(suspects, rules, report);
}
