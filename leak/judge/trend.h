// trend.h: whether one row of numbers keeps growing. docs/internals/leak.md explains the tests.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SD_TREND_POINTS_MIN = 12 };

typedef enum sd_trend_kind {
  SD_TREND_FLAT,
  SD_TREND_DOUBTFUL, // it rose after the middle, but too rarely, too late or ever more slowly
  SD_TREND_SUSTAINED,
} sd_trend_kind;

typedef struct sd_trend {
  sd_trend_kind kind;
  double rate;       // for one unit of x
  size_t late_rises; // of the floor, in the second half
  bool is_even;      // it passed the drift test, and not only the test for rises at random times
  bool is_noisy;     // it often falls too
  bool is_widening;  // in ever rarer, larger steps
} sd_trend;

// `x` rises. Fewer than SD_TREND_POINTS_MIN points are flat. `rivals` is the number of rows that
// are tested together, this one included: among many, noise must look more like a trend to count.
sd_trend sd_find_trend(const double *x, const double *y, size_t count, size_t rivals);
