// Chooses the samples and the processes to judge, and applies the user's rules.
#include <inttypes.h>
#include <math.h>

#include "leak/judge/growth.h"

enum { FINDINGS_MAX = 20, UNSEEN_MAX = 5, SHARES_MATCHED_MAX = 200 };
// One pointer for each trial, as in a list of results.
static const double python_bytes_ignored = 32;
// A line for each trial, as in a log.
static const double file_bytes_ignored = 1024;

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

static bool is_enough(const sd_history *history, const sd_axis *axis, sd_report *report) {
  if (history->by_marks && history->trials < SD_TRIALS_MIN)
    sd_strings_add(&report->unseen,
                   "%" PRIu64 " trials ended, and a verdict needs %d\n  Run more trials, or check "
                   "that --mark matches the line that the program prints after each",
                   history->trials, SD_TRIALS_MIN);
  else if (axis->count < (axis->in_trials ? SD_TRIALS_MIN * 3 / 4 : SD_TRIALS_MIN))
    sd_strings_add(&report->unseen,
                   "the run was over after %zu samples, and a verdict needs %d\n  Make it last at "
                   "least two seconds%s",
                   axis->count, SD_TRIALS_MIN,
                   history->by_marks ? ", or flush the output after each mark" : ", or use --mark");
  else return true;
  return false;
}

static sd_axis part_for(const sd_axis *whole, const sd_lifetime *lifetime) {
  // A process is not counted at the sample that first sees it, unless that is the very first.
  size_t first = lifetime->first_sample + (lifetime->first_sample > 0);
  sd_axis part = *whole;
  for (; part.count && *part.samples < first; part.count--) {
    part.samples++;
    part.x++;
  }
  while (part.count && part.samples[part.count - 1] > lifetime->last_sample) part.count--;
  return part;
}

static double end_of(const sd_axis *axis) { return axis->x[axis->count - 1]; }
static double span_of(const sd_axis *axis) { return axis->count ? end_of(axis) - axis->x[0] : 0; }
static double progress_at_end(const sd_axis *part, const sd_axis *whole) {
  return (end_of(part) - whole->x[0]) / span_of(whole);
}

static bool can_be_judged(const sd_axis *part, const sd_axis *whole) {
  bool long_enough = part->in_trials
                         ? span_of(part) >= fmin(SD_TRIALS_MIN - 1, 0.9 * span_of(whole))
                         : part->count >= SD_TRIALS_MIN * 9 / 10;
  return part->count >= SD_TREND_POINTS_MIN && long_enough && progress_at_end(part, whole) > 0.55;
}

bool sd_judge_will_ignore(const sd_history *history, const sd_lifetime *lifetime) {
  const sd_sample *now = &history->samples.items[history->samples.count - 1];
  const sd_sample *end = &history->samples.items[lifetime->last_sample];
  if (end == now) return false;
  return lifetime->last_sample - lifetime->first_sample + 1 < SD_TREND_POINTS_MIN ||
         (2 * end->trials <= now->trials && 2 * end->seconds <= now->seconds);
}

// Workers may carry their number in their name.
static bool is_same_but_for_numbers(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, "0123456789");
    b += strspn(b, "0123456789");
    if (*a != *b || !*a) return *a == *b;
  }
}

// A worker is recycled if it took over from one that lived about as long, or if another took over
// from it with a good part of the run still to come.
static bool is_recycled(const sd_history *history, const sd_axis *whole,
                        const sd_lifetime *lifetime) {
  sd_axis own = part_for(whole, lifetime);
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *other = *each;
    if (!is_same_but_for_numbers(other->name, lifetime->name) || other == lifetime) continue;
    sd_axis part = part_for(whole, other);
    if (other->last_sample <= lifetime->first_sample + 1 && 3 * span_of(&part) >= 2 * span_of(&own))
      return true;
    if (other->first_sample + 1 >= lifetime->last_sample && progress_at_end(&own, whole) < 0.75 &&
        span_of(&part) >= span_of(whole) / 8)
      return true;
  }
  return false;
}

static void search_lifetimes(const sd_history *history, const sd_axis *axis,
                             const sd_stack_source *stacks, sd_growths *growths,
                             sd_report *report) {
  size_t unseen = 0;
  bool python = false;
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *lifetime = *each;
    sd_axis part = part_for(axis, lifetime);
    if (!part.count || !can_be_judged(&part, axis)) continue;
    python |= lifetime->runs_python && !lifetime->unseen;
    if (lifetime->unseen && unseen++ < UNSEEN_MAX)
      sd_strings_add(&report->unseen, "pid %d (%s): %s", lifetime->pid, lifetime->name,
                     lifetime->unseen);
    size_t first = growths->count;
    sd_search_growths(lifetime, part, stacks, growths);
    if (first == growths->count || !is_recycled(history, axis, lifetime)) continue;
    for (size_t i = first; i < growths->count; i++)
      growths->items[i].excuse =
          "Workers of this name are replaced from time to time, which bounds it.";
  }
  if (unseen > UNSEEN_MAX)
    sd_strings_add(&report->unseen, "and %zu more processes", unseen - UNSEEN_MAX);
  if (python && !growths->count)
    sd_strings_add(&report->notes, "Python's objects of up to 512 bytes show only as its arenas of "
                                   "1 MiB grow; with PYTHONMALLOC=malloc each is counted");
}

// A sum of stacks is suppressed if nearly all of its growth is.
static const char *find_suppression(const sd_growth *growth, const sd_stack_source *stacks,
                                    const sd_leak_rules *rules) {
  const char *found = NULL;
  double whole = 0, matched = 0;
  for (size_t i = 0; rules->suppressed.count && i < growth->shares.count && i < SHARES_MATCHED_MAX;
       i++) {
    const sd_share *share = &growth->shares.items[i];
    SD_AUTO_STACK stack = stacks->resolve(stacks->context, share->series->stack);
    SD_AUTO_STACK via = stacks->resolve(stacks->context, share->series->via);
    const char *pattern = sd_leak_rules_match(rules, &stack);
    if (!pattern) pattern = sd_leak_rules_match(rules, &via);
    if (!found) found = pattern;
    whole += fmax(share->gain, 1);
    matched += pattern ? fmax(share->gain, 1) : 0;
  }
  return matched >= 0.9 * whole ? found : NULL;
}

static bool is_cause(const sd_growths *growths, size_t index) {
  return growths->items[index].cause == index;
}

static void excuse_bookkeeping(sd_growths *growths, size_t cause) {
  sd_growth *lead = &growths->items[cause];
  double rate = sd_cause_rate(growths, cause);
  if (lead->excuse || !lead->in_bytes) return;
  if (lead->resource == SD_RESOURCE_FILE && rate < file_bytes_ignored)
    lead->excuse = "No files are added, and these grow as slowly as a log does.";
  if (lead->resource == SD_RESOURCE_PYTHON_OBJECTS && rate < 8192)
    lead->excuse = "These are Python's small objects, and less than 8 KiB of them.";
  if (lead->resource == SD_RESOURCE_HEAP && lead->holder->runs_python && lead->axis.in_trials &&
      rate < python_bytes_ignored && lead->item_rate < 0.1)
    lead->excuse = "This is what a list takes that keeps one result for each trial.";
}

// An allowance is for all the causes of its kind together.
static bool is_allowed(const sd_growths *growths, size_t cause, const sd_leak_rules *rules) {
  const sd_growth *lead = &growths->items[cause];
  double allowed = rules->allowed[sd_growth_kind_of(lead)], sum = 0;
  for (size_t i = 0; allowed > 0 && i < growths->count; i++) {
    const sd_growth *other = &growths->items[i];
    if (is_cause(growths, i) && !other->suppressed_by && (i == cause || !other->excuse) &&
        other->in_bytes == lead->in_bytes && sd_growth_kind_of(other) == sd_growth_kind_of(lead))
      sum += sd_cause_rate(growths, i);
  }
  return allowed > 0 && sum <= allowed * (1 + 1e-9);
}

static void report_causes(const sd_history *history, const sd_stack_source *stacks,
                          const sd_leak_rules *rules, sd_growths *growths, sd_report *report) {
  size_t listed = 0, noted = 0, left_out = 0;
  for (size_t cause = 0; cause < growths->count; cause++) {
    if (!is_cause(growths, cause)) continue;
    excuse_bookkeeping(growths, cause);
    const char *pattern = growths->items[cause].suppressed_by;
    bool accepted = pattern || is_allowed(growths, cause, rules);
    if (accepted ? ++noted > FINDINGS_MAX : ++listed > FINDINGS_MAX) {
      left_out += !accepted;
      continue;
    }
    SD_AUTO(sd_finding) *finding = sd_describe_cause(history, stacks, growths, cause);
    if (pattern)
      sd_strings_add(&report->notes, "suppressed by '%s': %s", pattern, finding->summary);
    else if (accepted) sd_strings_add(&report->notes, "within the allowance: %s", finding->summary);
    else sd_report_add(report, SD_MOVE(finding));
  }
  if (left_out)
    sd_strings_add(&report->notes, "%zu smaller causes of growth are not listed", left_out);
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
                axis->count ? end_of(axis) : 0, axis->count, processes, plural);
  }
  report->series = sd_plot_totals(history, axis);
}

void sd_judge(const sd_history *history, const sd_stack_source *stacks, const sd_leak_rules *rules,
              sd_report *report) {
  SD_CLEANUP(timeline_free) timeline line = choose_samples(history);
  summarise(history, &line.axis, report);
  if (!is_enough(history, &line.axis, report)) return;
  if (history->by_marks && !line.axis.in_trials)
    sd_strings_add(&report->notes, "the marks came in bursts, so the samples were taken by the "
                                   "clock, and growth for each trial is an average");
  SD_CLEANUP(sd_growths_free) sd_growths growths = {0};
  search_lifetimes(history, &line.axis, stacks, &growths, report);
  SD_EACH(growth, &growths) {
    growth->stack = stacks->resolve(stacks->context, growth->shares.items[0].series->stack);
    growth->suppressed_by = find_suppression(growth, stacks, rules);
    if (!growth->excuse && sd_may_be_garbage(growth))
      growth->excuse = "Most of it is freed in batches, and the rest may be cycles that await "
                       "Python's next full collection; gc.collect() in each trial would tell.";
  }
  sd_group_causes(&growths);
  report_causes(history, stacks, rules, &growths, report);
}
