#include "leak/reruns/reruns.h"

#include <math.h>

#include "base/sorted.h"
#include "leak/census/internal.h"
#include "leak/judge/growth.h"

enum { RERUNS = 5, FINDINGS_MAX = 5 };
// A large leak gets fewer, so that the later tests still have descriptors and memory.
enum { RERUNS_OF_LARGE = 2, LARGE_ITEMS = 100, LARGE_BYTES = 128 << 20 };
// Once a test is being run again. Nearly every first run leaves this much garbage, and collecting
// it would take longer than the test.
enum { BYTES_WORTH_A_RERUN = 1024 };
static const double SETTLING_S = 2;

// The line of a stack that is the test runner's.
static const uint64_t RUNNERS_LINE = UINT64_MAX;

struct sd_reruns {
  sd_census *census;
  sd_stack_source sites;
  sd_runner_stack_test *is_runners;
  uint64_t *lines; // by stack; 0 until it is looked up
  // The sample before the test's first run, and one after each run.
  size_t samples[RERUNS + 2], runs;
  double numbers[RERUNS + 2];
  sd_deadline settled;
  sd_strings unseen;
};

sd_reruns *sd_reruns_new(sd_census *census, sd_runner_stack_test *is_runners) {
  sd_reruns *reruns = sd_alloc(1, sizeof *reruns);
  *reruns = (sd_reruns){census, sd_site_names_open(census->shared), is_runners,
                        sd_alloc(SD_SITES, sizeof *reruns->lines)};
  for (size_t run = 0; run < SD_COUNT(reruns->numbers); run++) reruns->numbers[run] = (double)run;
  return reruns;
}

void sd_reruns_free(sd_reruns *reruns) {
  if (!reruns) return;
  sd_site_names_close(&reruns->sites);
  sd_strings_free(&reruns->unseen);
  free(reruns->lines);
  free(reruns);
}

static void take_sample(sd_reruns *reruns) {
  sd_census *census = reruns->census;
  reruns->samples[reruns->runs] = census->history.samples.count;
  sd_census_sample(census, census->history.samples.count);
  const sd_member *root = sd_census_member(census, census->root);
  if (!root || !root->lifetime) return;
  if (root->lifetime->unseen) sd_strings_add_once(&reruns->unseen, root->lifetime->unseen);
  if (root->lifetime->hides_objects)
    sd_strings_add_once(&reruns->unseen, "this Python's objects cannot be counted\n"
                                         "  Look for leaks with an ordinary build of Python");
}

void sd_reruns_start(sd_reruns *reruns) {
  reruns->runs = 0;
  take_sample(reruns);
}

// The first run alone, or else the reruns: the first may have filled caches.
static sd_axis judged_runs(const sd_reruns *reruns) {
  size_t first = reruns->runs > 1;
  return (sd_axis){reruns->numbers + first, reruns->samples + first, reruns->runs + 1 - first,
                   true};
}

static uint64_t line_of(sd_reruns *reruns, uint32_t id) {
  if (!id || id >= SD_SITES) return 0;
  if (reruns->lines[id]) return reruns->lines[id];
  SD_AUTO_STACK stack = reruns->sites.resolve(reruns->sites.context, id);
  uint64_t line = reruns->is_runners(&stack) ? RUNNERS_LINE : sd_python_line(&stack);
  return reruns->lines[id] = line ? line : 2 * (uint64_t)id;
}

// The other totals from /proc repeat what has a stack, or move by themselves.
static bool is_judged(sd_resource resource) {
  return resource != SD_RESOURCE_TASK && resource != SD_RESOURCE_TREE &&
         resource != SD_RESOURCE_RESIDENT && resource != SD_RESOURCE_MAPPED;
}

static sd_measure measure_of(sd_resource resource) {
  return sd_words_for(resource)->in_bytes ? SD_BYTES : SD_ITEMS;
}

// A series of a long suite has many changes, and those of this test are the last.
static double value_at(const sd_series *series, sd_measure measure, size_t sample) {
  size_t count = series->changes.count;
  while (count && series->changes.items[count - 1].sample > sample) count--;
  return count ? (double)series->changes.items[count - 1].amount.of[measure] : 0;
}

static double gain(const sd_series *series, sd_measure measure, size_t from, size_t to) {
  return value_at(series, measure, to) - value_at(series, measure, from);
}

static double mean_gain(const sd_series *series, sd_measure measure, const sd_axis *axis) {
  size_t runs = axis->count - 1;
  return gain(series, measure, axis->samples[0], axis->samples[runs]) / (double)runs;
}

typedef struct changed_series {
  uint64_t group; // equal for one kind of thing from one line
  const sd_series *series;
  const sd_lifetime *holder;
} changed_series;
typedef SD_LIST(changed_series) changes;

static void list_changes(sd_reruns *reruns, const sd_member *holder, size_t since, changes *out) {
  for (const sd_counter *counter = holder->counters; counter; counter = counter->hh.next) {
    const sd_series *series = counter->series;
    if (!is_judged(series->resource) || !series->changes.count ||
        series->changes.items[series->changes.count - 1].sample <= since)
      continue;
    sd_measure measure = measure_of(series->resource);
    // Blocks also change by growing old, and looking up their stacks is dear.
    bool moved = false;
    for (size_t run = 1; run <= reruns->runs; run++)
      moved |= gain(series, measure, since, reruns->samples[run]) != 0;
    uint64_t line = moved ? line_of(reruns, series->stack) : RUNNERS_LINE;
    sd_resource resource = sd_is_heap(series->resource) ? SD_RESOURCE_HEAP : series->resource;
    if (line != RUNNERS_LINE)
      *SD_PUSH(out) = (changed_series){line * SD_RESOURCES + resource, series, holder->lifetime};
  }
}

// What a group gained in the run in which it gained least.
static double least_gain(const changed_series *first, const changed_series *end,
                         const sd_axis *axis) {
  double least = INFINITY;
  for (size_t run = 1; run < axis->count; run++) {
    double sum = 0;
    for (const changed_series *each = first; each < end; each++)
      sum += gain(each->series, measure_of(each->series->resource), axis->samples[run - 1],
                  axis->samples[run]);
    least = fmin(least, sum);
  }
  return least;
}

static void add_growth(const changed_series *first, const changed_series *end, sd_axis axis,
                       sd_growths *out) {
  double rate = least_gain(first, end, &axis);
  if (rate <= 0) return;
  sd_measure measure = measure_of(first->series->resource);
  sd_growth growth = {first->holder, axis, .measure = measure, .in_bytes = measure == SD_BYTES,
                      .trend = {SD_TREND_SUSTAINED, rate, axis.count - 1, .is_even = true}};
  for (const changed_series *each = first; each < end; each++) {
    double share = mean_gain(each->series, measure, &axis);
    if (share > 0) *SD_PUSH(&growth.shares) = (sd_share){each->series, share};
    if (each->series->resource == SD_RESOURCE_PYTHON_OBJECTS) growth.object_rate += share;
    growth.item_rate += mean_gain(each->series, SD_ITEMS, &axis);
  }
  *(growth.in_bytes ? &growth.byte_rate : &growth.item_rate) = rate;
  growth.object_rate = fmin(fmax(growth.object_rate, 0), rate);
  sd_growth_sort_shares(&growth);
  growth.resource = sd_growth_series(&growth)->resource;
  *SD_PUSH(out) = growth;
}

// Other processes are counted, but not what they hold: nobody collects their garbage.
static sd_growths find_growths(sd_reruns *reruns) {
  sd_axis axis = judged_runs(reruns);
  changes all = {0};
  const sd_member *root = sd_census_member(reruns->census, reruns->census->root);
  if (root) list_changes(reruns, root, axis.samples[0], &all);
  list_changes(reruns, &reruns->census->tree, axis.samples[0], &all);
  SD_SORT(&all, group);
  sd_growths growths = {0};
  for (size_t first = 0, end = 0; first < all.count; first = end) {
    while (end < all.count && all.items[end].group == all.items[first].group) end++;
    add_growth(all.items + first, all.items + end, axis, &growths);
  }
  free(all.items);
  return growths;
}

typedef struct totals {
  double bytes, items;
  bool may_end_by_itself;
} totals;

static totals add_up(const sd_growths *growths) {
  totals sum = {0};
  SD_EACH(growth, growths) {
    sd_growth_kind kind = sd_growth_kind_of(growth);
    if (sd_growth_is_memory(growth)) sum.bytes += growth->byte_rate;
    else sum.items += fmax(growth->item_rate, 1);
    sum.may_end_by_itself |= kind == SD_GROWTH_THREAD || kind == SD_GROWTH_PROCESS;
  }
  return sum;
}

// The history is to have the stacks of these growths, and no others.
static void name_stacks(sd_reruns *reruns, sd_growths *growths) {
  sd_history *history = &reruns->census->history;
  SD_EACH(stack, &history->stacks) {
    free(stack->calls.items);
    free(stack->frames.items);
  }
  history->stacks.count = 0;
  SD_LIST(struct { uint64_t id; }) ids = {0};
  SD_EACH(growth, growths) {
    SD_EACH(share, &growth->shares) {
      SD_PUSH(&ids)->id = share->series->stack;
      SD_PUSH(&ids)->id = share->series->via;
    }
  }
  SD_SORT(&ids, id);
  SD_EACH(each, &ids) {
    uint32_t id = (uint32_t)each->id;
    if (!id || sd_history_find_stack(history, id)) continue;
    SD_AUTO_STACK names = reruns->sites.resolve(reruns->sites.context, id);
    sd_history_name_stack(history, sd_history_add_stack(history, id, NULL, 0), &names);
  }
  free(ids.items);
  SD_EACH(growth, growths)
    growth->stack = sd_history_frames(history, sd_growth_series(growth)->stack);
}

static void report_causes(sd_reruns *reruns, sd_growths *growths, sd_downgrade wanted,
                          const sd_leak_rules *rules, sd_report *found) {
  for (size_t cause = 0; cause < growths->count && found->findings.count < FINDINGS_MAX; cause++) {
    const sd_growth *lead = &growths->items[cause];
    if (lead->cause != cause || lead->downgrade != wanted ||
        sd_cause_is_allowed(growths, cause, rules) ||
        (wanted && sd_cause_rate(growths, cause, NULL) < BYTES_WORTH_A_RERUN))
      continue;
    sd_finding *leak =
        sd_report_add(found, sd_describe_cause(&reruns->census->history, growths, cause));
    sd_strings_add(&leak->seen, "the test ran %zu times, each a trial, and every run added to it",
                   reruns->runs);
  }
}

static void report_leaks(sd_reruns *reruns, sd_growths *growths, const sd_leak_rules *rules,
                         sd_report *found) {
  name_stacks(reruns, growths);
  sd_group_causes(growths);
  for (size_t cause = 0; cause < growths->count; cause++)
    if (growths->items[cause].cause == cause)
      growths->items[cause].downgrade = sd_downgrade_of_cause(growths, cause, rules);
  report_causes(reruns, growths, SD_DOWNGRADE_NONE, rules, found);
  // Beside a failure, a warning is most often a part of the same leak.
  if (!found->findings.count) report_causes(reruns, growths, SD_DOWNGRADE_SMALL, rules, found);
}

static sd_rerun_step judge(sd_reruns *reruns, bool is_collected, const sd_leak_rules *rules,
                           sd_report *found) {
  take_sample(reruns);
  SD_CLEANUP(sd_growths_free) sd_growths growths = find_growths(reruns);
  totals sum = add_up(&growths);
  double least = reruns->runs > 1 ? (double)BYTES_WORTH_A_RERUN : (double)SD_MIN_GROWTH_DEFAULT;
  if (sum.items > 0 || sum.bytes >= least) {
    bool is_large = sum.items >= LARGE_ITEMS || sum.bytes >= LARGE_BYTES;
    if (!is_collected) return SD_RERUN_COLLECT;
    if (reruns->runs <= (is_large ? RERUNS_OF_LARGE : RERUNS)) return SD_RERUN_AGAIN;
    if (sum.may_end_by_itself && !sd_deadline_passed(reruns->settled)) return SD_RERUN_WAIT;
    report_leaks(reruns, &growths, rules, found);
  }
  reruns->samples[0] = reruns->samples[reruns->runs];
  reruns->runs = 0;
  return SD_RERUN_DONE;
}

void sd_reruns_wait_longer(sd_reruns *reruns) { reruns->settled = sd_deadline_in(SETTLING_S); }

sd_rerun_step sd_reruns_count(sd_reruns *reruns, const sd_leak_rules *rules, sd_report *found) {
  if (reruns->runs <= RERUNS) reruns->runs++;
  sd_reruns_wait_longer(reruns);
  // Collecting takes longer than most tests, so after a first run it waits until it is needed.
  return judge(reruns, reruns->runs > 1, rules, found);
}

sd_rerun_step sd_reruns_recount(sd_reruns *reruns, const sd_leak_rules *rules, sd_report *found) {
  return reruns->runs ? judge(reruns, true, rules, found) : SD_RERUN_DONE;
}

void sd_reruns_report_gaps(const sd_reruns *reruns, sd_report *report) {
  SD_EACH(text, &reruns->unseen)
    sd_strings_add(&report->unseen, "leaks in the tests' process: %s", *text);
  sd_report_gaps(reruns->census, report);
}
