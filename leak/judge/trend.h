// trend.h: whether one row of numbers keeps growing. A pure function; docs/leak.md explains it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SD_TREND_POINTS_MIN = 12 };

typedef enum sd_shape {
  SD_SHAPE_FLAT,
  SD_SHAPE_FADING,   // grew after the middle, but stopped or slowed as a filling cache does
  SD_SHAPE_STAIRS,   // a floor that keeps rising
  SD_SHAPE_DOUBLING, // ever rarer, larger steps
  SD_SHAPE_SAWTOOTH, // each trough above the last
  SD_SHAPE_LINE,     // a slope that stands out from the noise
} sd_shape;

typedef struct sd_trend {
  sd_shape shape;
  double rate; // for one unit of x
  bool strong; // so frequent or regular that it would not be chance in a sum of many rows
} sd_trend;

static inline bool sd_trend_is_sustained(sd_trend trend) { return trend.shape > SD_SHAPE_FADING; }

// `x` rises. Fewer than SD_TREND_POINTS_MIN points are flat.
sd_trend sd_find_trend(const double *x, const double *y, size_t count);
