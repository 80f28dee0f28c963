// shapes.h: the tests behind sd_find_trend. Each returns a flat trend if its shape does not fit.
#pragma once

#include "leak/judge/trend.h"

typedef struct sd_points {
  const double *x, *y;
  const double *floor; // the least of each y and all that follow: what is never given back
  size_t count;
  double span;     // of x
  size_t after[4]; // the first point after none, one, two and three quarters of the span
} sd_points;

// For points that mostly lie on their floor.
sd_trend sd_find_stairs(const sd_points *points);
sd_trend sd_find_sawtooth(const sd_points *points);
sd_trend sd_find_line(const sd_points *points);

// Sorts the values.
double sd_quantile(double *values, size_t count, double fraction);
