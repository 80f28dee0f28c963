#include "runtime/measure/compare.h"

#include <math.h>

static double real_at(sd_bytes tensor, size_t index, size_t width) {
  float narrow;
  double wide;
  memcpy(width == sizeof narrow ? (void *)&narrow : &wide, tensor.data + index * width, width);
  return width == sizeof narrow ? narrow : wide;
}

static bool is_near(double got, double expected, double tolerance) {
  if (!isfinite(expected)) return isnan(expected) ? isnan(got) : got == expected;
  return fabs(got - expected) <= tolerance * (1 + fabs(expected));
}

sd_status mrt_compare_output(DLDataType dtype, sd_bytes got, sd_bytes expected, double tolerance,
                             sd_error *err) {
  if (got.size != expected.size)
    return sd_fail(err, SD_FAILED, "it has %zu bytes, not %zu", got.size, expected.size);
  bool is_real = dtype.code == kDLFloat && (dtype.bits == 32 || dtype.bits == 64);
  size_t width = dtype.bits >= 8 && dtype.bits % 8 == 0 ? dtype.bits / 8U : 1;
  size_t count = got.size / width, wrong = 0, first = 0;
  for (size_t i = 0; i < count; i++) {
    if (is_real ? is_near(real_at(got, i, width), real_at(expected, i, width), tolerance)
                : memcmp(got.data + i * width, expected.data + i * width, width) == 0)
      continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return SD_OK;
  if (!is_real)
    return sd_fail(err, SD_FAILED, "%zu of %zu elements differ, from element %zu", wrong, count,
                   first);
  return sd_fail(err, SD_FAILED, "%zu of %zu elements differ; element %zu is %.9g, not %.9g", wrong,
                 count, first, real_at(got, first, width), real_at(expected, first, width));
}
