// curves.h: families of series with a known right answer, drawn at random.
#pragma once

#include <stdint.h>

#include "leak/judge/trend.h"

enum { CURVE_POINTS_MAX = 200 };

typedef struct curve {
  const char *name;
  bool leaks;
  double wrong_max; // the share of draws that may get the other verdict, at 60 trials
  // The value after `trial` of `trials`. `state` starts at zero; `shape` is fixed for a draw.
  double (*value)(double trial, double trials, double shape, double *state, uint64_t *random);
} curve;
extern const curve curves[];
extern const size_t curve_count;

// The share of `draws` series of this family that get the wrong verdict.
double share_wrong(const curve *family, size_t trials, size_t draws);
