// Looks for growth in each series of a process, and then in sums of series whose stacks end in the
// same calls, from the longest common ending to none. A leak that is spread over many stacks shows
// in a sum; and a stack whose growth is only what another gave up is cleared by one.
#include <math.h>

#include "leak/judge/growth.h"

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
  return sd_find_trend(in->axis.x, values, in->axis.count);
}

static bool shrinks(const search *in, const double *values) {
  SD_AUTO_FREE double *mirrored = sd_alloc(in->axis.count, sizeof *mirrored);
  for (size_t i = 0; i < in->axis.count; i++) mirrored[i] = -values[i];
  return trend_of(in, mirrored).shape != SD_SHAPE_FLAT;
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
  if (!sd_trend_is_sustained(trend)) return false;
  // Resident memory also creeps up, a page now and then, as a healthy heap fragments.
  if (in->resource == SD_RESOURCE_RESIDENT) return trend.strong || trend.shape == SD_SHAPE_DOUBLING;
  if (trend.shape == SD_SHAPE_DOUBLING)
    return (measure == SD_BYTES || measure == SD_ITEMS) && (!is_sum || common_calls > 0);
  // Among thousands of stacks, a few that are first used late would add up to a staircase.
  return trend.strong || !is_sum || in->resource != SD_RESOURCE_HEAP;
}

// The measure that shows the growth best; its trend is flat if there is none.
static sd_growth examine(const search *in, double *table, bool is_sum, size_t common_calls) {
  static const sd_measure bytes_first[] = {SD_BYTES, SD_OLD_BYTES, SD_ITEMS, SD_OLD_ITEMS};
  static const sd_measure items_first[] = {SD_ITEMS, SD_OLD_ITEMS, SD_BYTES, SD_OLD_BYTES};
  const sd_measure *order = sd_words_for(in->resource)->in_bytes ? bytes_first : items_first;
  sd_growth best = {.holder = in->lifetime, .axis = in->axis, .resource = in->resource};
  for (size_t i = 0; i < SD_MEASURES; i++) {
    bool found = sd_trend_is_sustained(best.trend);
    if (found && (best.trend.shape != SD_SHAPE_LINE || i >= 2)) break;
    sd_trend trend = trend_of(in, column(in, table, order[i]));
    bool better = is_believable(in, trend, order[i], is_sum, common_calls)
                      ? !found || trend.shape != SD_SHAPE_LINE
                      : i == 0 && trend.shape == SD_SHAPE_FADING;
    if (!better) continue;
    best.trend = trend;
    best.measure = order[i];
  }
  return best;
}

static double rate_or_average(const search *in, const double *values) {
  sd_trend trend = trend_of(in, values);
  double span = in->axis.x[in->axis.count - 1] - in->axis.x[in->middle];
  return sd_trend_is_sustained(trend) ? trend.rate : fmax(late_gain(in, values), 0) / span;
}

static void set_rates(const search *in, sd_growth *growth, double *table) {
  const double *bytes = column(in, table, SD_BYTES), *items = column(in, table, SD_ITEMS);
  const sd_resource_words *words = sd_words_for(in->resource);
  if (growth->measure == SD_BYTES || growth->measure == SD_OLD_BYTES) {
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

static int compare_shares(const void *a, const void *b) {
  double first = ((const sd_share *)a)->gain, second = ((const sd_share *)b)->gain;
  return (first < second) - (first > second);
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
  if (growth->shares.count > 1)
    qsort(growth->shares.items, growth->shares.count, sizeof(sd_share), compare_shares);
  while (growth->shares.count > 1 && growth->shares.items[growth->shares.count - 1].gain <= 0)
    growth->shares.count--;
}

// Takes what it reports out of `rest`.
static void report(const search *in, sd_growth growth, row *rows, size_t count, double *rest) {
  set_rates(in, &growth, rest);
  find_shares(in, &growth, rows, count);
  growth.values = sd_alloc(in->axis.count, sizeof(double));
  memcpy(growth.values, column(in, rest, growth.measure), in->axis.count * sizeof(double));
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
  bool bytes_wander = trend_of(in, bytes).shape == SD_SHAPE_FLAT && !shrinks(in, bytes);
  size_t kept = first;
  for (size_t i = first; i < in->growths->count; i++) {
    sd_growth *growth = &in->growths->items[i];
    bool replaces = (growth->in_bytes && byte_range < growth->byte_rate * span / 2) ||
                    (bytes_wander && item_range + 1 < growth->item_rate * span / 2);
    if (replaces && growth->trend.shape != SD_SHAPE_DOUBLING) sd_growth_free(growth);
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
  if (sd_trend_is_sustained(growth.trend)) report(in, growth, rows, count, rest);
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

static void search_resource(const search *in, row *rows, size_t count) {
  size_t first = in->growths->count;
  SD_AUTO_FREE double *total = new_table(in);
  SD_AUTO_FREE double *rest = new_table(in);
  visit(in, rows, count, 0, total, rest);
  clear_refills(in, rows, count, first);
  if (first < in->growths->count) return;
  sd_growth fading = examine(in, rest, true, 0);
  fading.excuse = "It did not keep one pace through the second half, and may be a cache that is "
                  "filling up; a longer run would tell.";
  if (fading.trend.shape == SD_SHAPE_FADING) report(in, fading, rows, count, rest);
}

static int compare_rows(const void *first, const void *second) {
  const row *a = first, *b = second;
  if (a->series->resource != b->series->resource)
    return a->series->resource < b->series->resource ? -1 : 1;
  for (size_t i = 0; i < a->depth && i < b->depth; i++)
    if (a->calls[i] != b->calls[i]) return a->calls[i] < b->calls[i] ? -1 : 1;
  return (a->depth > b->depth) - (a->depth < b->depth);
}

void sd_search_growths(const sd_lifetime *lifetime, sd_axis axis, const sd_stack_source *stacks,
                       sd_growths *out) {
  search in = {.lifetime = lifetime, .axis = axis, .growths = out};
  while (axis.x[in.middle + 1] <= (axis.x[0] + axis.x[axis.count - 1]) / 2) in.middle++;
  if (in.middle + 2 >= axis.count) return;
  SD_AUTO_FREE row *rows = sd_alloc(lifetime->series.count + 1, sizeof *rows);
  size_t count = 0;
  SD_EACH(each, &lifetime->series) {
    const sd_series *series = *each;
    // What was settled by the third sample cannot matter, and is most of a large program.
    if (!series->changes.count ||
        series->changes.items[series->changes.count - 1].sample <= axis.samples[2])
      continue;
    rows[count].series = series;
    rows[count].calls = stacks->calls(stacks->context, series->stack, &rows[count].depth);
    count++;
  }
  qsort(rows, count, sizeof *rows, compare_rows);
  for (size_t from = 0, to = 1; from < count; from = to++) {
    in.resource = rows[from].series->resource;
    while (to < count && rows[to].series->resource == in.resource) to++;
    search_resource(&in, rows + from, to - from);
  }
}
