// Series that go down as well as up.
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "leak/judge/shapes.h"

// Chosen with the families of tests/curves.c.
static const double line_t_min = 8;
enum { TROUGHS_MIN = 4 };

static const sd_trend flat = {SD_SHAPE_FLAT};

// The low points after the first quarter. A fall that is still going on at the end is not one.
static size_t find_troughs(const sd_points *points, size_t *at) {
  size_t count = 0;
  bool falling = false;
  for (size_t i = points->after[1]; i < points->count; i++) {
    if (points->y[i] > points->y[i - 1] && falling) at[count++] = i - 1;
    if (points->y[i] != points->y[i - 1]) falling = points->y[i] < points->y[i - 1];
  }
  return count;
}

sd_trend sd_find_sawtooth(const sd_points *points) {
  const double *x = points->x, *y = points->y;
  SD_AUTO_FREE size_t *at = sd_alloc(points->count, sizeof *at);
  size_t count = find_troughs(points, at);
  if (count < TROUGHS_MIN) return flat;
  size_t first = at[0], last = at[count - 1];
  double rate = (y[last] - y[first]) / (x[last] - x[first]);
  double period = (x[last] - x[first]) / (double)(count - 1);
  if (rate <= 0 || x[last] - x[first] < points->span / 2 ||
      x[points->count - 1] - x[last] > 1.5 * period)
    return flat;
  for (size_t i = 1; i < count; i++) {
    double gap = x[at[i]] - x[at[i - 1]], rise = y[at[i]] - y[at[i - 1]], peak = y[at[i]];
    for (size_t between = at[i - 1]; between < at[i]; between++) peak = fmax(peak, y[between]);
    bool even = fabs(gap / period - 1) < 0.35 && fabs(rise / gap / rate - 1) < 0.3;
    if (!even || peak - y[at[i]] < rise) return flat;
  }
  return (sd_trend){SD_SHAPE_SAWTOOTH, rate, true};
}

typedef struct line {
  double slope;
  double error; // the sum of squared residuals
  double t;     // the slope in standard errors, counting only as many points as are independent
} line;

static double mean_of(const double *values, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += values[i];
  return sum / (double)count;
}

static line fit_line(const double *x, const double *y, size_t count) {
  double mean_x = mean_of(x, count), mean_y = mean_of(y, count), xx = 0, xy = 0;
  for (size_t i = 0; i < count; i++) {
    xx += (x[i] - mean_x) * (x[i] - mean_x);
    xy += (x[i] - mean_x) * (y[i] - mean_y);
  }
  line fit = {.slope = xy / xx};
  double jumps = 0, previous = 0;
  for (size_t i = 0; i < count; i++) {
    double residual = y[i] - mean_y - fit.slope * (x[i] - mean_x);
    fit.error += residual * residual;
    if (i) jumps += (residual - previous) * (residual - previous);
    previous = residual;
  }
  // Residuals that drift repeat one another. A short row understates that, so the estimate is
  // raised.
  double n = (double)count;
  double likeness = fit.error > 0 ? 1 - jumps / (2 * fit.error) : 0;
  likeness = fmin(fmax(likeness + (2 + 5 * likeness) / n, 0), 1 - 2 / n);
  double independent = (1 - likeness) / (1 + likeness);
  fit.t = fit.slope * sqrt(xx * independent * (n - 2) / fmax(fit.error, 1e-9));
  return fit;
}

// The least sum of squared residuals that two levels with one step between them leave.
static double step_error(const double *y, size_t count) {
  double mean = mean_of(y, count), total = 0, left = 0, explained = 0;
  for (size_t i = 0; i < count; i++) {
    total += (y[i] - mean) * (y[i] - mean);
    if (i) explained = fmax(explained, left * left * (double)count / (double)(i * (count - i)));
    left += y[i] - mean;
  }
  return total - explained;
}

static double quantile_of(const double *y, size_t count, double fraction) {
  SD_AUTO_FREE double *copy = sd_alloc(count, sizeof *copy);
  memcpy(copy, y, count * sizeof *copy);
  return sd_quantile(copy, count, fraction);
}

// The last flank of a slow sawtooth is a line too, but it stays below the earlier peaks.
static bool ends_above_earlier_peaks(const sd_points *points, double slope) {
  size_t tail = (points->count - points->after[3] + 1) / 2;
  size_t from = points->after[1];
  return quantile_of(points->y + points->count - tail, tail, 0.5) >
         quantile_of(points->y + from, points->after[2] - from, 0.9) + 0.15 * slope * points->span;
}

static line fit_between(const sd_points *points, size_t from, size_t to) {
  return fit_line(points->x + from, points->y + from, to - from);
}

sd_trend sd_find_line(const sd_points *points) {
  size_t middle = points->after[2], late = points->count - middle;
  if (late < 8) return flat;
  line half = fit_between(points, middle, points->count);
  if (half.t < line_t_min / 2 || half.error > 0.8 * step_error(points->y + middle, late))
    return flat;
  // Weak evidence from the second half counts if the same slope held before it.
  line longer = fit_between(points, points->after[1], points->count);
  bool held = longer.t >= line_t_min && half.slope > 0.7 * longer.slope;
  if (!held && half.t < 2 * line_t_min) return flat;
  if (!ends_above_earlier_peaks(points, half.slope)) return flat;
  bool slowing = half.slope < 0.7 * longer.slope &&
                 fit_between(points, points->after[3], points->count).slope < 0.8 * half.slope;
  return (sd_trend){slowing ? SD_SHAPE_FADING : SD_SHAPE_LINE, half.slope, true};
}
