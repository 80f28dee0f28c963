#include "leak/judge/trend.h"

#include <math.h>

#include "leak/judge/statistics.h"

// The chance of a false alarm that each test may take. The drift test is tried at several scales.
static const double test_level = 0.005;
static const double drift_level = 0.001, widening_level = 0.01, two_steps_level = 0.05,
                    noise_level = 0.0003;
// The pace of the cache that a leak is tested against falls by a factor of e in this part of a run.
static const double cache_lifetime = 0.2;
// A quarter of the run that gains less than this part of what the one before did is slower.
static const double slower = 0.75;
// Growth is looked for from each of these parts of the run to its end.
static const double window_starts[] = {0, 0.25, 0.5};
enum { RISES_MIN = 5, CORNERS_MIN = 4, SLICES = 12 };

// Here x is the part of the run, from 0 to 1.
typedef struct row {
  sd_points values;
  sd_points floor; // the least of each value and all later ones: what is never given back
  // The last point of each level of the floor. Those of a steady leak lie on a line, and so do
  // those of a buffer that is enlarged when full, which is why it needs no test of its own.
  sd_points corners;
  sd_points rises; // when the floor rose, and by how much
  sd_point origin; // nothing is held one sample before the first
} row;

static void row_free(row *self) {
  sd_points_free(&self->values);
  sd_points_free(&self->floor);
  sd_points_free(&self->corners);
  sd_points_free(&self->rises);
}

static row row_of(const double *x, const double *y, size_t count) {
  double span = x[count - 1] - x[0];
  row self = {.origin = {(x[0] - x[1]) / span, 0}};
  for (size_t i = 0; i < count; i++)
    *SD_PUSH(&self.floor) = *SD_PUSH(&self.values) = (sd_point){(x[i] - x[0]) / span, y[i]};
  sd_point *floor = self.floor.items;
  for (size_t i = count - 1; i-- > 0;) floor[i].y = fmin(floor[i].y, floor[i + 1].y);
  for (size_t i = 1; i < count; i++) {
    if (floor[i].y == floor[i - 1].y) continue;
    *SD_PUSH(&self.corners) = floor[i - 1];
    *SD_PUSH(&self.rises) = (sd_point){floor[i].x, floor[i].y - floor[i - 1].y};
  }
  return self;
}

// The points after `from` and up to `to`, borrowed.
static sd_points between(const sd_points *points, double from, double to) {
  sd_points part = *points;
  for (; part.count && part.items->x <= from; part.count--) part.items++;
  while (part.count && part.items[part.count - 1].x > to) part.count--;
  return part;
}

static sd_points last_of(const sd_points *points, size_t count) {
  if (count >= points->count) return *points;
  return (sd_points){.items = points->items + points->count - count, .count = count};
}

static sd_point last_point(const sd_points *points) { return points->items[points->count - 1]; }

// The second half, from the last point before it.
static sd_points late_part(const sd_points *points) {
  size_t count = between(points, 0.5, 1).count + 1;
  return last_of(points, count < 2 ? 2 : count);
}

static double late_slope(const sd_points *points) {
  sd_points late = late_part(points);
  return sd_robust_slope(late.items, late.count);
}

// On the lines that join the points, of which there are two or more.
static double value_at(const sd_points *points, double x) {
  const sd_point *after = points->items + 1;
  while (after < points->items + points->count - 1 && after->x < x) after++;
  return after[-1].y + (after->y - after[-1].y) * (x - after[-1].x) / (after->x - after[-1].x);
}

// Whether the gains fall steadily through the last three quarters, and enough to matter.
static bool is_slowing(const sd_points *points) {
  double gains[SLICES], width = 0.75 / SLICES;
  for (size_t i = 0; i < SLICES; i++) {
    double start = 0.25 + width * (double)i;
    gains[i] = value_at(points, start + width) - value_at(points, start);
  }
  double third = value_at(points, 0.75) - value_at(points, 0.5);
  double fourth = value_at(points, 1) - value_at(points, 0.75);
  return fourth < slower * third && sd_decline_chance(gains, SLICES) < test_level;
}

// Brief excursions above the floor are work in progress; long ones mean that the level wanders.
static bool lies_on_floor(const row *self) {
  size_t count = self->values.count, first = count - between(&self->values, 0.25, 1).count;
  size_t on_floor = 0, last_on = first;
  for (size_t i = first; i < count; i++) {
    sd_point point = self->values.items[i];
    if (point.y > self->floor.items[i].y) continue;
    if (i - last_on > 3 && point.x - self->values.items[last_on].x > 0.125) return false;
    on_floor++;
    last_on = i;
  }
  return 3 * on_floor >= 2 * (count - first);
}

static bool is_widening(const row *self) {
  sd_points rises = last_of(&self->rises, 3);
  const sd_point *rise = rises.items;
  return rises.count == 3 && rise[0].y < rise[1].y && rise[1].y < rise[2].y &&
         rise[2].x - rise[1].x > rise[1].x - rise[0].x;
}

// Whether the corners lie on a line from before the last third, and the floor keeps up with it.
static bool is_on_line(const row *self, sd_points corners) {
  if (corners.count < CORNERS_MIN || corners.items->x > 2.0 / 3) return false;
  sd_point last = last_point(&corners);
  double due = last.x + last_point(&self->rises).y / sd_robust_slope(corners.items, corners.count);
  bool is_overdue = 1 - due > fmax(0.125, (due - last.x) / 3);
  // Steps that widen are few, but chance seldom makes them.
  double level = is_widening(self) ? widening_level : drift_level;
  return !is_overdue && sd_drift_chance(corners.items, corners.count) < level;
}

// With only two steps, the levels must have one ratio and the corners be in line with the origin.
static bool has_doubled_twice(const row *self) {
  const sd_point *corner = self->corners.items;
  if (self->corners.count != 2 || corner[0].y <= 0) return false;
  double first = corner[1].y / corner[0].y, second = last_point(&self->floor).y / corner[1].y;
  sd_point all[] = {self->origin, corner[0], corner[1]};
  return first >= 1.5 && fabs(second / first - 1) < 0.02 &&
         sd_drift_chance(all, SD_COUNT(all)) < two_steps_level;
}

static bool rises_evenly(const row *self) {
  if (has_doubled_twice(self)) return true;
  if (is_on_line(self, late_part(&self->corners))) return true;
  // Few steps fall into the second half of the run, so earlier ones must show the line.
  size_t late = late_part(&self->corners).count;
  for (size_t count = CORNERS_MIN; count <= 2 * (size_t)CORNERS_MIN; count++)
    if (count > late && is_on_line(self, last_of(&self->corners, count))) return true;
  if (self->corners.count != 3 || !is_widening(self)) return false;
  const sd_point *corner = self->corners.items;
  sd_point all[] = {self->origin, corner[0], corner[1], corner[2]};
  return is_on_line(self, (sd_points){.items = all, .count = SD_COUNT(all)});
}

// Whether the wait since the last rise is too long for rises that come at random.
static bool has_stopped(sd_points rises, double start) {
  double wait = 1 - last_point(&rises).x, longest = 0;
  for (size_t i = 1; i < rises.count; i++)
    longest = fmax(longest, rises.items[i].x - rises.items[i - 1].x);
  return wait > fmax(0.125, 1.5 * longest) &&
         pow(1 - wait / (1 - start), (double)rises.count) < test_level;
}

// The size at which rises are winsorized, so that one large step does not outweigh all the others.
static double largest_counted(sd_points rises) {
  SD_AUTO_FREE double *sizes = sd_alloc(rises.count, sizeof *sizes);
  for (size_t i = 0; i < rises.count; i++) sizes[i] = rises.items[i].y;
  return sd_quantile(sizes, rises.count, 0.9);
}

// Laplace's test of the mean time of the rises, turned round: the chance that a cache which is
// filling up would gain as late. Rises count by their size.
static double cache_chance(sd_points rises, double start) {
  double largest = largest_counted(rises), sum = 0, squares = 0, moment = 0;
  SD_EACH(rise, &rises) {
    double size = fmin(rise->y, largest);
    sum += size;
    squares += size * size;
    moment += size * (rise->x - start) / (1 - start);
  }
  // The mean and variance of an exponential distribution that is cut off at 1.
  double decay = (1 - start) / cache_lifetime;
  double mean = 1 / decay - 1 / expm1(decay);
  double variance = 1 / (decay * decay) - exp(decay) / pow(expm1(decay), 2);
  return sd_normal_tail((moment - mean * sum) / sqrt(variance * squares));
}

static bool ever_falls(const sd_points *points) {
  for (size_t i = 1; i < points->count; i++)
    if (points->items[i].y < points->items[i - 1].y) return true;
  return false;
}

static bool rises_at_random(const row *self) {
  const sd_points *values = &self->values;
  if (ever_falls(values) && sd_sign_chance(values->items, values->count) >= test_level)
    return false;
  if (!between(&self->rises, 1.0 / 3, 2.0 / 3).count || !between(&self->rises, 2.0 / 3, 1).count)
    return false;
  for (size_t i = 0; i < SD_COUNT(window_starts); i++) {
    double start = window_starts[i];
    sd_points rises = between(&self->rises, start, 1);
    // One step may take a few trials.
    if (rises.count < RISES_MIN || last_point(&rises).x - rises.items->x < 0.25) continue;
    if (!has_stopped(rises, start) && cache_chance(rises, start) < test_level) return true;
  }
  return false;
}

static double late_mean_pace(const row *self) {
  sd_points rises = between(&self->rises, 0.5, 1);
  double largest = rises.count ? 4 * largest_counted(rises) : 0, sum = 0;
  SD_EACH(rise, &rises) sum += fmin(rise->y, largest);
  return 2 * sum;
}

static sd_trend judge_floor(const row *self) {
  sd_trend trend = {.rate = late_slope(&self->corners), .is_even = rises_evenly(self)};
  trend.is_widening = trend.is_even && is_widening(self);
  // The slope of the corners is exact for even steps, but blind to the pauses between bursts.
  double mean = late_mean_pace(self);
  if (!trend.is_widening && (!trend.is_even || mean < slower * trend.rate)) trend.rate = mean;
  if ((trend.is_even || rises_at_random(self)) && !is_slowing(&self->floor))
    trend.kind = SD_TREND_SUSTAINED;
  else if (between(&self->rises, 0.5, 1).count >= 2) trend.kind = SD_TREND_DOUBTFUL;
  return trend;
}

// One point for each of `count` equal blocks from `start` on: its lowest, or its mean.
static sd_points summarise_blocks(const row *self, double start, size_t count, bool lowest) {
  sd_points summary = {0};
  double width = (1 - start) / (double)count;
  for (size_t i = 0; i < count; i++) {
    double from = start + width * (double)i;
    sd_points block = between(&self->values, from, i + 1 < count ? from + width : 1);
    if (!block.count) continue;
    sd_point low = *block.items, mean = {0};
    SD_EACH(point, &block) {
      if (point->y <= low.y) low = *point;
      mean.x += point->x / (double)block.count;
      mean.y += point->y / (double)block.count;
    }
    *SD_PUSH(&summary) = lowest ? low : mean;
  }
  return summary;
}

// The last flank of a slow wave is a line too, but it stays below the earlier peaks.
static double early_peak(const row *self) {
  sd_points early = between(&self->values, -1, 0.5);
  SD_AUTO_FREE double *values = sd_alloc(early.count, sizeof *values);
  for (size_t i = 0; i < early.count; i++) values[i] = early.items[i].y;
  return sd_quantile(values, early.count, 0.95);
}

static void judge_blocks(const row *self, double start, size_t count, bool lowest, double level,
                         sd_trend *trend) {
  SD_AUTO_POINTS blocks = summarise_blocks(self, start, count, lowest);
  if (blocks.count < CORNERS_MIN || 2 * count > between(&self->values, start, 1).count) return;
  double chance =
      fmin(sd_drift_chance(blocks.items, blocks.count), sd_sign_chance(blocks.items, blocks.count));
  if (chance >= drift_level) return;
  double rate = late_slope(&blocks);
  bool has_troughs = lowest && start < 0.5;
  if (rate <= 0 || (!has_troughs && last_point(&blocks).y < early_peak(self) + rate / 8)) return;
  bool keeps_pace = 2 * rate > sd_robust_slope(blocks.items, blocks.count) && !is_slowing(&blocks);
  *trend = (sd_trend){chance < level && keeps_pace ? SD_TREND_SUSTAINED : SD_TREND_DOUBTFUL, rate,
                      .is_even = true, .is_noisy = true};
}

// Blocks as long as a batch have a trough each, and means even out scatter. The length of a batch
// is not known, so several are tried.
static sd_trend judge_noise(const row *self, double level) {
  static const size_t counts[] = {4, 6, 8, 12, 16};
  sd_trend trend = {SD_TREND_FLAT};
  for (int lowest = 1; lowest >= 0; lowest--)
    for (size_t window = 0; window < SD_COUNT(window_starts); window++)
      for (size_t i = 0; i < SD_COUNT(counts) && trend.kind != SD_TREND_SUSTAINED; i++)
        judge_blocks(self, window_starts[window], counts[i], lowest, level, &trend);
  return trend;
}

static bool floor_rises_late(const double *x, const double *y, size_t count) {
  for (size_t i = count - 1; i > 0 && 2 * x[i] > x[0] + x[count - 1]; i--)
    if (y[i - 1] < y[count - 1]) return true;
  return false;
}

sd_trend sd_find_trend(const double *x, const double *y, size_t count, size_t rivals) {
  if (count < SD_TREND_POINTS_MIN) return (sd_trend){SD_TREND_FLAT};
  // Cleaning up before the last mark must not wipe out the floor.
  if (y[count - 1] < y[count - 2]) count--;
  if (!floor_rises_late(x, y, count)) return (sd_trend){SD_TREND_FLAT};
  SD_CLEANUP(row_free) row self = row_of(x, y, count);
  sd_trend trend =
      lies_on_floor(&self) ? judge_floor(&self) : judge_noise(&self, noise_level / (double)rivals);
  trend.rate /= x[count - 1] - x[0];
  trend.late_rises = between(&self.rises, 0.5, 1).count;
  return trend;
}
