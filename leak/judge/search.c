// Looks for growth in each series of a process, and then in sums of series whose stacks end in the
// same calls, from the longest common ending to none. A leak that is spread over many stacks shows
// in a sum; and a stack whose growth is only what another gave up is cleared by one.
#include <math.h>

#include "leak/judge/growth.h"

// Rises in the second half that a sum of heap stacks needs, unless they are evenly spaced.
enum { MANY_RISES = 8 };
// How much more evidence noisy bytes need when the number of their blocks does not grow.
enum { FIXED_SET_PENALTY = 100 };

typedef struct row {
  const sd_series *series;
  const uint32_t *calls;
  size_t depth;
  bool explained; // by a growth
} row;

typedef struct search {
  const sd_lifetime *lifetime;
  sd_axis axis;
  size_t middle; // the last point of the first half
  sd_resource resource;
  size_t rivals; // series of the resource that still change in the second half
  sd_growths *growths;
} search;

// Every measure at every point, one measure after another.
static double *new_table(const search *in) {
  return sd_alloc(SD_MEASURES * in->axis.count, sizeof(double));
}
static double *column(const search *in, double *table, sd_measure measure) {
  return table + measure * in->axis.count;
}
static void add_series(const search *in, const sd_series *series, double *table) {
  for (sd_measure measure = 0; measure < SD_MEASURES; measure++)
    sd_series_add_to(series, measure, &in->axis, column(in, table, measure));
}
static void add_table(const search *in, const double *part, double *table) {
  for (size_t i = 0; i < SD_MEASURES * in->axis.count; i++) table[i] += part[i];
}

static sd_trend trend_of(const search *in, const double *values) {
  return sd_find_trend(in->axis.x, values, in->axis.count, in->rivals);
}

static bool shrinks(const search *in, const double *values) {
  SD_AUTO_FREE double *mirrored = sd_alloc(in->axis.count, sizeof *mirrored);
  for (size_t i = 0; i < in->axis.count; i++) mirrored[i] = -values[i];
  return trend_of(in, mirrored).kind != SD_TREND_FLAT;
}

static double late_range(const search *in, const double *values) {
  double least = INFINITY, most = -INFINITY;
  for (size_t i = in->middle; i < in->axis.count - 1; i++) {
    least = fmin(least, values[i]);
    most = fmax(most, values[i]);
  }
  return most - least;
}

static double late_gain(const search *in, const double *values) {
  size_t last = in->axis.count - 1;
  return fmax(values[last], values[last - 1]) - values[in->middle];
}

static bool is_believable(const search *in, sd_trend trend, sd_measure measure, bool is_sum,
                          size_t common_calls) {
  bool is_firm = trend.late_rises >= MANY_RISES || (trend.is_even && trend.late_rises > 3);
  // Resident memory also creeps up, a page now and then, as a healthy heap fragments.
  if (in->resource == SD_RESOURCE_RESIDENT) return is_firm || trend.is_widening;
  // A buffer that moves when it is enlarged is young again.
  if (trend.is_widening && !is_firm)
    return (measure == SD_BYTES || measure == SD_ITEMS) && (!is_sum || common_calls > 0);
  // Among thousands of stacks, a few that are first used late would add up to a staircase.
  return is_firm || trend.is_noisy || !is_sum || !sd_is_heap(in->resource);
}

static sd_trend trend_in(const search *in, double *table, sd_measure measure) {
  // The bytes of a full cache wander as its entries are replaced by larger and smaller ones.
  const double *items = column(in, table, SD_ITEMS);
  bool is_fixed_set = sd_is_in_bytes(measure) && items[in->middle] > 1 && late_gain(in, items) <= 0;
  return sd_find_trend(in->axis.x, column(in, table, measure), in->axis.count,
                       in->rivals * (is_fixed_set ? FIXED_SET_PENALTY : 1));
}

// The measure that shows the growth best: in the resource's own unit if it can, and without noise.
static sd_growth examine(const search *in, double *table, bool is_sum, size_t common_calls) {
  static const sd_measure bytes_first[] = {SD_BYTES, SD_OLD_BYTES, SD_ITEMS, SD_OLD_ITEMS};
  static const sd_measure items_first[] = {SD_ITEMS, SD_OLD_ITEMS, SD_BYTES, SD_OLD_BYTES};
  const sd_measure *order = sd_words_for(in->resource)->in_bytes ? bytes_first : items_first;
  sd_growth best = {.holder = in->lifetime, .axis = in->axis, .resource = in->resource};
  for (size_t i = 0; i < SD_MEASURES; i++) {
    bool found = best.trend.kind == SD_TREND_SUSTAINED;
    if (found && (!best.trend.is_noisy || i >= 2)) break;
    sd_trend trend = trend_in(in, table, order[i]);
    if (trend.kind == SD_TREND_SUSTAINED &&
        !is_believable(in, trend, order[i], is_sum, common_calls))
      trend.kind = SD_TREND_DOUBTFUL;
    bool is_better = trend.kind == SD_TREND_SUSTAINED ? !found || !trend.is_noisy : i == 0;
    if (!is_better) continue;
    best.trend = trend;
    best.measure = order[i];
  }
  return best;
}

static double rate_or_average(const search *in, const double *values) {
  sd_trend trend = trend_of(in, values);
  double span = in->axis.x[in->axis.count - 1] - in->axis.x[in->middle];
  return trend.kind == SD_TREND_SUSTAINED ? trend.rate : fmax(late_gain(in, values), 0) / span;
}

static void set_rates(const search *in, sd_growth *growth, double *table) {
  const double *bytes = column(in, table, SD_BYTES), *items = column(in, table, SD_ITEMS);
  const sd_resource_words *words = sd_words_for(in->resource);
  if (sd_is_in_bytes(growth->measure)) {
    growth->byte_rate = growth->trend.rate;
    growth->item_rate = rate_or_average(
        in, column(in, table, growth->measure == SD_BYTES ? SD_ITEMS : SD_OLD_ITEMS));
    growth->in_bytes = true;
    return;
  }
  size_t last = in->axis.count - 2;
  growth->item_rate = growth->trend.rate;
  growth->byte_rate = items[last] > 0 ? growth->item_rate * fmax(bytes[last], 0) / items[last] : 0;
  growth->in_bytes = words->in_bytes;
}

static void find_shares(const search *in, sd_growth *growth, row *rows, size_t count) {
  SD_AUTO_FREE double *values = sd_alloc(in->axis.count, sizeof *values);
  for (row *each = rows; each < rows + count; each++) {
    if (each->explained) continue;
    memset(values, 0, in->axis.count * sizeof *values);
    sd_series_add_to(each->series, growth->measure, &in->axis, values);
    *SD_PUSH(&growth->shares) = (sd_share){each->series, late_gain(in, values)};
    each->explained = true;
  }
  sd_growth_sort_shares(growth);
  while (growth->shares.count > 1 && growth->shares.items[growth->shares.count - 1].rate <= 0)
    growth->shares.count--;
  double whole = 0;
  SD_EACH(share, &growth->shares) whole += share->rate;
  SD_EACH(share, &growth->shares) {
    share->rate = sd_growth_rate(growth) * (whole > 0 ? share->rate / whole : 1);
  }
}

// Takes what it reports out of `rest`.
static void report(const search *in, sd_growth growth, row *rows, size_t count, double *rest) {
  set_rates(in, &growth, rest);
  if (growth.trend.kind == SD_TREND_DOUBTFUL) growth.downgrade = SD_DOWNGRADE_UNEVEN;
  if (in->resource == SD_RESOURCE_PYTHON_OBJECTS) growth.object_rate = growth.byte_rate;
  find_shares(in, &growth, rows, count);
  memset(rest, 0, SD_MEASURES * in->axis.count * sizeof *rest);
  *SD_PUSH(in->growths) = growth;
}

// Drops the growths from `first` on that cannot be, given that `total` includes them and is level.
static void clear_replacements(const search *in, size_t first, double *total) {
  if (first == in->growths->count) return;
  const double *bytes = column(in, total, SD_BYTES);
  double span = in->axis.x[in->axis.count - 1] - in->axis.x[in->middle];
  double byte_range = late_range(in, bytes),
         item_range = late_range(in, column(in, total, SD_ITEMS));
  bool bytes_wander = trend_of(in, bytes).kind == SD_TREND_FLAT && !shrinks(in, bytes);
  size_t kept = first;
  for (size_t i = first; i < in->growths->count; i++) {
    sd_growth *growth = &in->growths->items[i];
    bool replaces = (growth->in_bytes && byte_range < growth->byte_rate * span / 2) ||
                    (bytes_wander && item_range + 1 < growth->item_rate * span / 2);
    if (replaces && !growth->trend.is_widening) sd_growth_free(growth);
    else in->growths->items[kept++] = *growth;
  }
  in->growths->count = kept;
}

static bool same_call(const row *a, const row *b, size_t depth) {
  return a->depth > depth && b->depth > depth && a->calls[depth] == b->calls[depth];
}

// The rows share `depth` calls. Adds them up in `total`, and those still unexplained in `rest`.
static void visit(const search *in, row *rows, size_t count, size_t depth, double *total,
                  double *rest) {
  size_t first_growth = in->growths->count;
  if (count == 1) {
    add_series(in, rows->series, total);
    add_table(in, total, rest);
  }
  while (count > 1 && same_call(rows, &rows[count - 1], depth)) depth++;
  for (size_t from = 0, to = 1; count > 1 && from < count; from = to++) {
    while (to < count && same_call(&rows[from], &rows[to], depth)) to++;
    SD_AUTO_FREE double *part = new_table(in);
    SD_AUTO_FREE double *part_rest = new_table(in);
    visit(in, rows + from, to - from, depth + 1, part, part_rest);
    add_table(in, part, total);
    add_table(in, part_rest, rest);
  }
  sd_growth growth = examine(in, rest, count > 1, depth);
  if (growth.trend.kind == SD_TREND_SUSTAINED) report(in, growth, rows, count, rest);
  clear_replacements(in, first_growth, total);
}

// A pool that one function filled and another slowly refills may be too small a part of the total
// to show there, so the growths are also set against just the series that shrink.
static void clear_refills(const search *in, const row *rows, size_t count, size_t first) {
  if (first == in->growths->count) return;
  SD_AUTO_FREE double *movers = new_table(in);
  for (size_t i = first; i < in->growths->count; i++)
    SD_EACH(share, &in->growths->items[i].shares) add_series(in, share->series, movers);
  for (const row *each = rows; each < rows + count; each++) {
    SD_AUTO_FREE double *table = new_table(in);
    add_series(in, each->series, table);
    if (shrinks(in, column(in, table, SD_BYTES)) || shrinks(in, column(in, table, SD_ITEMS)))
      add_table(in, table, movers);
  }
  clear_replacements(in, first, movers);
}

// Small amounts of memory come and go at odd times in every program.
static bool is_worth_a_warning(const search *in, const sd_growth *growth) {
  return growth->trend.kind == SD_TREND_DOUBTFUL && in->resource != SD_RESOURCE_RESIDENT &&
         (!sd_is_in_bytes(growth->measure) || growth->trend.rate >= SD_MIN_GROWTH_DEFAULT);
}

static void find_doubtful_rows(const search *in, row *rows, size_t count) {
  for (row *each = rows; each < rows + count; each++) {
    if (each->explained) continue;
    SD_AUTO_FREE double *table = new_table(in);
    add_series(in, each->series, table);
    sd_growth growth = examine(in, table, false, 0);
    if (is_worth_a_warning(in, &growth)) report(in, growth, each, 1, table);
  }
}

static void search_resource(const search *in, row *rows, size_t count) {
  size_t first = in->growths->count;
  SD_AUTO_FREE double *total = new_table(in);
  SD_AUTO_FREE double *rest = new_table(in);
  visit(in, rows, count, 0, total, rest);
  size_t first_doubtful = in->growths->count;
  find_doubtful_rows(in, rows, count);
  bool has_doubtful_rows = in->growths->count > first_doubtful;
  clear_replacements(in, first_doubtful, total);
  clear_refills(in, rows, count, first);
  if (has_doubtful_rows) return;
  sd_growth sum = examine(in, rest, true, 0);
  bool is_all_there_is = first == in->growths->count && sum.trend.kind == SD_TREND_DOUBTFUL &&
                         sum.trend.late_rises >= MANY_RISES;
  if (is_all_there_is || is_worth_a_warning(in, &sum)) report(in, sum, rows, count, rest);
}

// Whether it changes after one point of the axis, and up to the last.
static bool changes_after(const sd_series *series, const sd_axis *axis, size_t point) {
  for (size_t i = series->changes.count; i-- > 0;) {
    size_t sample = series->changes.items[i].sample;
    if (sample <= axis->samples[axis->count - 1]) return sample > axis->samples[point];
  }
  return false;
}

static int compare_rows(const void *first, const void *second) {
  const row *a = first, *b = second;
  if (a->series->resource != b->series->resource)
    return a->series->resource < b->series->resource ? -1 : 1;
  for (size_t i = 0; i < a->depth && i < b->depth; i++)
    if (a->calls[i] != b->calls[i]) return a->calls[i] < b->calls[i] ? -1 : 1;
  return (a->depth > b->depth) - (a->depth < b->depth);
}

void sd_search_growths(const sd_history *history, const sd_lifetime *lifetime, sd_axis axis,
                       sd_growths *out) {
  search in = {.lifetime = lifetime, .axis = axis, .middle = sd_axis_middle(&axis), .growths = out};
  if (in.middle + 2 >= axis.count) return;
  SD_AUTO_FREE row *rows = sd_alloc(lifetime->series.count + 1, sizeof *rows);
  size_t count = 0;
  SD_EACH(each, &lifetime->series) {
    const sd_series *series = *each;
    // What was settled by the third sample cannot matter, and is most of a large program.
    if (!changes_after(series, &axis, 2)) continue;
    const sd_history_stack *stack = sd_history_find_stack(history, series->stack);
    rows[count++] = stack ? (row){series, stack->calls.items, stack->calls.count} : (row){series};
  }
  qsort(rows, count, sizeof *rows, compare_rows);
  for (size_t from = 0, to = 1; from < count; from = to++) {
    in.resource = rows[from].series->resource;
    while (to < count && rows[to].series->resource == in.resource) to++;
    in.rivals = 0;
    for (size_t i = from; i < to; i++) in.rivals += changes_after(rows[i].series, &axis, in.middle);
    if (in.rivals) search_resource(&in, rows + from, to - from);
  }
}
