#include "leak/judge/statistics.h"

#include <math.h>

// Pairs are quadratic, and more points than this add nothing to a median.
enum { SLOPE_POINTS_MAX = 128 };

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double sd_quantile(double *values, size_t count, double fraction) {
  qsort(values, count, sizeof *values, compare_numbers);
  return values[(size_t)(fraction * (double)(count - 1))];
}

double sd_normal_tail(double z) { return erfc(z / M_SQRT2) / 2; }

// The finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
double sd_student_tail(double t, size_t degrees) {
  double angle = atan(t / sqrt((double)degrees)), cosine = cos(angle), sum = 0;
  bool odd = degrees % 2;
  double term = odd ? cosine : 1;
  for (size_t power = odd; power + 2 <= degrees; power += 2) {
    sum += term;
    term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
  }
  return (1 - (odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum)) / 2;
}

double sd_robust_slope(const sd_point *points, size_t count) {
  if (count < 2) return 0;
  size_t stride = count / SLOPE_POINTS_MAX + 1, used = count / stride + 1, pairs = 0;
  SD_AUTO_FREE double *slopes = sd_alloc(used * used / 2, sizeof *slopes);
  for (size_t i = 0; i < count; i += stride)
    for (size_t j = i + stride; j < count; j += stride)
      slopes[pairs++] = (points[j].y - points[i].y) / (points[j].x - points[i].x);
  return sd_quantile(slopes, pairs, 0.5);
}

double sd_drift_chance(const sd_point *points, size_t count) {
  if (count < 3) return 1;
  double span = points[count - 1].x - points[0].x;
  double drift = (points[count - 1].y - points[0].y) / span, squares = 0;
  if (drift <= 0) return 1;
  for (size_t i = 1; i < count; i++) {
    double gap = points[i].x - points[i - 1].x;
    squares += pow(points[i].y - points[i - 1].y - drift * gap, 2) / gap;
  }
  size_t degrees = count - 2;
  return squares > 0 ? sd_student_tail(drift * sqrt(span * (double)degrees / squares), degrees) : 0;
}

double sd_sign_chance(const sd_point *points, size_t count) {
  size_t moves = 0, falls = 0;
  for (size_t i = 1; i < count; i++) {
    moves += points[i].y != points[i - 1].y;
    falls += points[i].y < points[i - 1].y;
  }
  double chance = 0, log_term = -M_LN2 * (double)moves;
  for (size_t i = 0; i <= falls; i++) {
    chance += exp(log_term);
    log_term += log((double)(moves - i) / (double)(i + 1));
  }
  return chance;
}

double sd_decline_chance(const double *values, size_t count) {
  double score = 0, n = (double)count;
  for (size_t i = 0; i < count; i++)
    for (size_t j = i + 1; j < count; j++)
      score += (values[j] < values[i]) - (values[j] > values[i]);
  return sd_normal_tail((score - 1) / sqrt(n * (n - 1) * (2 * n + 5) / 18));
}
