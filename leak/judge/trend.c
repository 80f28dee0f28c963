#include <math.h>

#include "base/memory.h"
#include "leak/judge/shapes.h"

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double sd_quantile(double *values, size_t count, double fraction) {
  qsort(values, count, sizeof *values, compare_numbers);
  return values[(size_t)(fraction * (double)(count - 1) + 0.5)];
}

// Brief excursions above the floor are work in progress; long ones mean that the level wanders.
static bool lies_on_floor(const sd_points *points) {
  size_t on_floor = 0, last_on = points->after[1];
  for (size_t i = points->after[1]; i < points->count; i++) {
    if (points->y[i] > points->floor[i]) continue;
    if (i - last_on > 3 && points->x[i] - points->x[last_on] > points->span / 8) return false;
    on_floor++;
    last_on = i;
  }
  return on_floor >= (points->count - points->after[1]) / 2 + 3;
}

static bool divide_into_quarters(sd_points *points) {
  for (size_t quarter = 1, i = 0; quarter < 4; quarter++) {
    while (i < points->count && points->x[i] <= points->x[0] + points->span * (double)quarter / 4)
      i++;
    if (i == points->count || i == points->after[quarter - 1]) return false;
    points->after[quarter] = i;
  }
  return true;
}

sd_trend sd_find_trend(const double *x, const double *y, size_t count) {
  const sd_trend flat = {SD_SHAPE_FLAT};
  if (count < SD_TREND_POINTS_MIN) return flat;
  // Cleaning up before the last mark must not wipe out the floor.
  if (y[count - 1] < y[count - 2]) count--;
  sd_points points = {.x = x, .y = y, .count = count, .span = x[count - 1] - x[0]};
  if (!divide_into_quarters(&points)) return flat;

  SD_AUTO_FREE double *floor = sd_alloc(count, sizeof *floor);
  floor[count - 1] = y[count - 1];
  for (size_t i = count - 1; i-- > 0;) floor[i] = fmin(y[i], floor[i + 1]);
  points.floor = floor;
  if (floor[count - 1] == floor[points.after[2] - 1]) return flat;

  if (lies_on_floor(&points)) return sd_find_stairs(&points);
  sd_trend trend = sd_find_sawtooth(&points);
  return trend.shape == SD_SHAPE_FLAT ? sd_find_line(&points) : trend;
}
