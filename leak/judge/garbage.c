// Python's cycles are freed in batches, and those that are in use at a collection are then spared
// until a full one. In between, a healthy program draws a sawtooth whose troughs rise.
#include <math.h>

#include "leak/judge/growth.h"

// So many collections of the middle generation come between two full ones.
enum { COLLECTIONS_MAX = 12 };
// With shorter teeth a sawtooth cannot be told from noise.
static const double tooth_points_min = 3.5;

static bool is_mostly_given_back(const sd_growth *growth, sd_measure measure) {
  const sd_axis *axis = &growth->axis;
  SD_AUTO_FREE double *values = sd_growth_values(growth, measure);
  double middle = (axis->x[0] + axis->x[axis->count - 1]) / 2;
  double taken = 0, given_back = 0, points = 0, falls = 0;
  for (size_t i = axis->count - 1; axis->x[i] > middle; i--) {
    double change = values[i] - values[i - 1];
    taken += fmax(change, 0);
    given_back += fmax(-change, 0);
    falls += change < 0;
    points++;
  }
  return falls >= 2 && falls <= COLLECTIONS_MAX && falls * tooth_points_min <= points &&
         2 * given_back > taken;
}

// In blocks too, or a small leak could hide beneath batches of large ones.
bool sd_may_be_garbage(const sd_growth *growth) {
  return growth->holder->runs_python && sd_is_heap(growth->resource) &&
         is_mostly_given_back(growth, SD_BYTES) && is_mostly_given_back(growth, SD_ITEMS);
}
