// Which causes are errors, which are warnings, and which the user has accepted.
#include "leak/judge/growth.h"

enum { SHARES_MATCHED_MAX = 200 };
// A pointer or a number for each trial, as in a list of results.
static const double result_bytes_max = 32;
// CPython keeps some freed dicts, lists, floats and tuples for reuse, and they stay counted. Those
// free lists fill by an object or two in each trial, up to about this size.
static const double free_list_rate_max = 256, free_list_bytes_max = 131072;
// A line for each trial, as in a log.
static const double log_bytes_max = 1024;

size_t sd_shares_matched(const sd_growth *growth, const sd_leak_rules *rules) {
  if (!rules->suppressed.count) return 0;
  return growth->shares.count < SHARES_MATCHED_MAX ? growth->shares.count : SHARES_MATCHED_MAX;
}

// A sum of stacks is suppressed if nearly all of its growth is.
const char *sd_find_suppression(const sd_history *history, const sd_growth *growth,
                                const sd_leak_rules *rules) {
  const char *found = NULL;
  double whole = 0, matched = 0;
  for (size_t i = 0; i < sd_shares_matched(growth, rules); i++) {
    const sd_share *share = &growth->shares.items[i];
    SD_AUTO_STACK stack = sd_history_frames(history, share->series->stack);
    SD_AUTO_STACK via = sd_history_frames(history, share->series->via);
    const char *pattern = sd_leak_rules_match(rules, &stack);
    if (!pattern) pattern = sd_leak_rules_match(rules, &via);
    if (!found) found = pattern;
    whole += share->rate;
    matched += pattern ? share->rate : 0;
  }
  return matched >= 0.9 * whole ? found : NULL;
}

// For each trial or second, side effects included.
typedef struct memory_rates {
  double bytes, object_bytes;
} memory_rates;

static memory_rates memory_of(const sd_growths *growths, size_t cause) {
  memory_rates sum = {0};
  bool is_counted = growths->items[cause].resource != SD_RESOURCE_RESIDENT;
  SD_EACH(growth, growths) {
    if (growth->cause != cause || (is_counted && growth->resource == SD_RESOURCE_RESIDENT))
      continue;
    // A part that is in doubt must not tip the rest over the limit.
    if (growth->downgrade && growth != &growths->items[cause]) continue;
    sum.bytes += sd_per_period(&growth->axis, growth->byte_rate);
    sum.object_bytes += sd_per_period(&growth->axis, growth->object_rate);
  }
  return sum;
}

// Whether all that it keeps beside Python's small objects is one list of a few pointers a trial.
static bool has_only_a_list(const sd_growths *growths, size_t cause, memory_rates rates) {
  const sd_growth *lead = &growths->items[cause];
  if (!lead->holder->runs_python || !sd_is_heap(lead->resource) || !lead->axis.in_trials)
    return false;
  bool adds_blocks = false;
  SD_EACH(growth, growths) {
    if (growth->cause != cause) continue;
    SD_EACH(share, &growth->shares) {
      // A list is one block, however long.
      adds_blocks |= share->series->resource == SD_RESOURCE_HEAP &&
                     sd_series_latest(share->series).of[SD_ITEMS] > 2;
    }
  }
  return !adds_blocks && rates.bytes - rates.object_bytes < result_bytes_max;
}

static sd_downgrade downgrade_of_memory(const sd_growths *growths, size_t cause,
                                        const sd_leak_rules *rules) {
  memory_rates rates = memory_of(growths, cause);
  bool has_blocks = rates.bytes - rates.object_bytes > 1e-6;
  bool is_list = has_blocks && has_only_a_list(growths, cause, rates);
  if (is_list && rates.object_bytes <= result_bytes_max) return SD_DOWNGRADE_RESULTS;
  const sd_axis *axis = &growths->items[cause].axis;
  if ((is_list || !has_blocks) && rates.object_bytes <= free_list_rate_max &&
      rates.object_bytes * (sd_axis_end(axis) - axis->x[0]) <= free_list_bytes_max)
    return SD_DOWNGRADE_FREE_LISTS;
  double least = rules->min_growth;
  if (!rules->has_min_growth)
    least = rules->has_run_defaults || is_list || !has_blocks ? SD_MIN_GROWTH_DEFAULT : 0;
  return rates.bytes < least * (1 - 1e-9) ? SD_DOWNGRADE_SMALL : SD_DOWNGRADE_NONE;
}

sd_downgrade sd_downgrade_of_cause(const sd_growths *growths, size_t cause,
                                   const sd_leak_rules *rules) {
  const sd_growth *lead = &growths->items[cause];
  if (rules->has_run_defaults && !sd_is_per_trial(&lead->axis)) return SD_DOWNGRADE_NO_MARKS;
  if (sd_growth_is_memory(lead)) return downgrade_of_memory(growths, cause, rules);
  bool is_log = lead->resource == SD_RESOURCE_FILE && lead->in_bytes &&
                sd_cause_rate(growths, cause, NULL) < log_bytes_max;
  return is_log ? SD_DOWNGRADE_LOG : SD_DOWNGRADE_NONE;
}

// An allowance is for all the causes of its kind together.
bool sd_cause_is_allowed(const sd_growths *growths, size_t cause, const sd_leak_rules *rules) {
  const sd_growth *lead = &growths->items[cause];
  double allowed = rules->allowed[sd_growth_kind_of(lead)], sum = 0;
  for (size_t i = 0; allowed > 0 && i < growths->count; i++) {
    const sd_growth *other = &growths->items[i];
    if (other->cause == i && !other->suppressed_by && (i == cause || !other->downgrade) &&
        other->in_bytes == lead->in_bytes && sd_growth_kind_of(other) == sd_growth_kind_of(lead))
      sum += sd_cause_rate(growths, i, NULL);
  }
  return allowed > 0 && sum <= allowed * (1 + 1e-9);
}
