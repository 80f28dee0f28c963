// statistics.h: textbook tests and estimates. They know nothing of leaks.
#pragma once

#include <stddef.h>

#include "base/memory.h"

typedef struct sd_point {
  double x, y;
} sd_point;
// In order of x, and no two have the same.
typedef SD_LIST(sd_point) sd_points;
static inline void sd_points_free(sd_points *points) { free(points->items); }
#define SD_AUTO_POINTS SD_CLEANUP(sd_points_free) sd_points

// Sorts the values, of which there is at least one.
double sd_quantile(double *values, size_t count, double fraction);
// The chance that a standard normal variable is above `z`.
double sd_normal_tail(double z);
// The chance that Student's t is above `t`.
double sd_student_tail(double t, size_t degrees);

// The Theil-Sen estimate: the median of the slopes between pairs of points. 0 without a pair.
double sd_robust_slope(const sd_point *points, size_t count);
// A t-test on the steps from point to point: the chance that a random walk without drift rises as
// evenly. Unlike a test on a fitted line, it is not fooled by a level that wanders.
double sd_drift_chance(const sd_point *points, size_t count);
// The sign test on the same steps: the chance that as many go up, if down is as likely.
double sd_sign_chance(const sd_point *points, size_t count);
// The Mann-Kendall test: the chance that values in random order fall as consistently.
double sd_decline_chance(const double *values, size_t count);
