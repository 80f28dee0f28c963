// Series without noise, where what matters is when the floor rises and by how much.
#include <math.h>

#include "base/memory.h"
#include "leak/judge/shapes.h"

enum { MANY_RISES = 10, STRONG_RISES = 8, WIDENING_RISES = 4 };

typedef struct stairs {
  const sd_points *points;
  const size_t *at; // the points at which the floor rises
  size_t count;
  size_t before[4]; // how many of them come before each quarter
} stairs;

static double x_of(const stairs *all, size_t rise) { return all->points->x[all->at[rise]]; }
static double level_of(const stairs *all, size_t rise) { return all->points->floor[all->at[rise]]; }
static double size_of(const stairs *all, size_t rise) {
  return level_of(all, rise) - all->points->floor[all->at[rise] - 1];
}
static double since_last(const stairs *all) {
  return all->points->x[all->points->count - 1] - x_of(all, all->count - 1);
}

// Evenly spaced from `first` on, with the next one not yet overdue.
static bool is_regular(const stairs *all, size_t first) {
  double least = INFINITY, most = since_last(all);
  for (size_t i = first + 1; i < all->count; i++) {
    least = fmin(least, x_of(all, i) - x_of(all, i - 1));
    most = fmax(most, x_of(all, i) - x_of(all, i - 1));
  }
  return most <= 1.35 * least;
}

// Whether step `rise` came later and is larger than the one before, as a full buffer's would be.
static bool is_next_doubling(const stairs *all, size_t rise) {
  double start = all->points->x[0];
  double later = (x_of(all, rise) - start) / (x_of(all, rise - 1) - start);
  double larger = size_of(all, rise) / size_of(all, rise - 1);
  return later >= 1.2 && larger >= 1.2 && larger / later > 0.55 && larger / later < 1.8;
}

static sd_trend find_doubling(const stairs *all) {
  const sd_points *points = all->points;
  size_t last = all->count - 1;
  if (all->count < 2 || !is_next_doubling(all, last)) return (sd_trend){SD_SHAPE_FLAT};
  // With only two steps, the level at the start stands in for a third.
  double first_ratio = level_of(all, 0) / points->floor[0];
  bool repeated = all->count > 2
                      ? is_next_doubling(all, last - 1)
                      : fabs(first_ratio * level_of(all, 0) / level_of(all, 1) - 1) < 0.05;
  if (!repeated) return (sd_trend){SD_SHAPE_FLAT};
  // The buffer was full at each step, so the room before a step is what had been used.
  double rate = size_of(all, last - 1) / (x_of(all, last) - x_of(all, last - 1));
  return (sd_trend){SD_SHAPE_DOUBLING, rate};
}

static double median_size(const stairs *all, size_t from, size_t to) {
  SD_AUTO_FREE double *sizes = sd_alloc(to - from, sizeof *sizes);
  for (size_t i = from; i < to; i++) sizes[i - from] = size_of(all, i);
  return sd_quantile(sizes, to - from, 0.5);
}

// Steps that widen gently, as a Python list's do by an eighth. Neighbours are too alike to compare
// as doublings, so it takes more of them: each must make up for the wait before it at one rate.
static bool is_widening(const stairs *all) {
  if (all->count <= WIDENING_RISES || all->count - all->before[2] < 2) return false;
  size_t first = all->count - WIDENING_RISES, last = all->count - 1;
  double slowest = INFINITY, fastest = 0, wait = 0;
  for (size_t i = first; i <= last; i++) {
    if (i > first && size_of(all, i) < 0.9 * size_of(all, i - 1)) return false;
    wait = x_of(all, i) - x_of(all, i - 1);
    // A step is seen only at the next sample.
    double doubt = (x_of(all, i) - all->points->x[all->at[i] - 1]) / 3;
    slowest = fmin(slowest, size_of(all, i) / (wait - doubt));
    fastest = fmax(fastest, size_of(all, i) / (wait + doubt));
  }
  double earlier = fmax(size_of(all, first), median_size(all, 0, first));
  return size_of(all, last) >= 1.15 * earlier && fastest <= 1.5 * slowest &&
         since_last(all) <= 1.35 * wait;
}

// What a quarter gained, with no step counting for more than a few ordinary ones.
static double gain_of(const stairs *all, size_t quarter, double step_max) {
  double gain = 0;
  for (size_t i = all->before[quarter]; i < (quarter < 3 ? all->before[quarter + 1] : all->count);
       i++)
    gain += fmin(size_of(all, i), step_max);
  return gain;
}

static bool is_slowing(const stairs *all) {
  double step_max = 4 * median_size(all, all->before[2], all->count);
  double last = gain_of(all, 3, step_max);
  return last < 0.7 * gain_of(all, 2, step_max) && last < 0.4 * gain_of(all, 1, step_max);
}

static bool keeps_rising(const stairs *all) {
  size_t early = all->before[2], late = all->count - early;
  if (all->before[3] == early || all->before[3] == all->count) return false;
  // One step may take a few trials.
  double spread = x_of(all, all->count - 1) - x_of(all, early);
  if (spread < all->points->span / (all->before[1] == early ? 3 : 6) &&
      !(early && is_regular(all, early - 1)))
    return false;
  if (late >= MANY_RISES || late + 1 >= all->points->count - all->points->after[2])
    return !is_slowing(all);
  if (late == 2) return early && is_regular(all, early > 2 ? early - 2 : 0);
  bool as_often = (double)late >= (late < 5 ? 0.5 : 0.4) * (double)early;
  // A buffer that grows to the largest request so far takes ever smaller steps.
  bool as_large = !early || 3 * median_size(all, early, all->count) >= median_size(all, 0, early);
  return (as_often && as_large) || (late > 3 && is_regular(all, early));
}

// From rise to rise, so that it is exact when they are regular.
static double rate_of(const stairs *all) {
  size_t last = all->count - 1;
  size_t first = all->before[2] < last ? all->before[2] : last - 1;
  return (level_of(all, last) - level_of(all, first)) / (x_of(all, last) - x_of(all, first));
}

sd_trend sd_find_stairs(const sd_points *points) {
  SD_AUTO_FREE size_t *at = sd_alloc(points->count, sizeof *at);
  stairs all = {.points = points, .at = at};
  for (size_t i = 1; i < points->count; i++) {
    if (points->floor[i] == points->floor[i - 1]) continue;
    at[all.count++] = i;
    for (size_t quarter = 1; quarter < 4; quarter++)
      all.before[quarter] += i < points->after[quarter];
  }
  size_t late = all.count - all.before[2];
  if (late == 0) return (sd_trend){SD_SHAPE_FLAT};
  if (keeps_rising(&all)) {
    bool strong = late >= STRONG_RISES || (late > 3 && is_regular(&all, all.before[2]));
    return (sd_trend){SD_SHAPE_STAIRS, rate_of(&all), strong};
  }
  sd_trend doubling = find_doubling(&all);
  if (doubling.shape != SD_SHAPE_FLAT) return doubling;
  if (is_widening(&all)) return (sd_trend){SD_SHAPE_DOUBLING, rate_of(&all)};
  if (late < STRONG_RISES) return (sd_trend){SD_SHAPE_FLAT};
  return (sd_trend){SD_SHAPE_FADING, rate_of(&all)};
}
