#include <math.h>

#include "leak/judge/statistics.h"
#include "leak/judge/tests/curves.h"
#include "testing/test.h"

SD_TEST(each_family_of_series_gets_its_verdict) {
  for (size_t i = 0; i < curve_count; i++) {
    sd_test_row(curves[i].name);
    sd_expect(share_wrong(&curves[i], 60, 1000) <= curves[i].wrong_max);
    sd_expect(share_wrong(&curves[i], 200, 200) <= curves[i].wrong_max * 2);
  }
}

static sd_trend trend_of(double (*value)(double), size_t count, double spacing) {
  double x[CURVE_POINTS_MAX], y[CURVE_POINTS_MAX];
  for (size_t i = 0; i < count; i++) {
    x[i] = i ? fmax(x[i - 1] + 1, floor(x[i - 1] * spacing)) : 1;
    y[i] = value(x[i]);
  }
  return sd_find_trend(x, y, count, 1);
}

static double steady(double trial) { return 48 * trial; }
static double fifths(double trial) { return floor(trial / 5); }
static double doubled(double trial) { return 100 * exp2(ceil(log2(trial))); }
static double doubled_from_twenty(double trial) {
  return fmax(2000, 2000 * exp2(ceil(log2(trial / 20))));
}
static double freed_before_last_mark(double trial) { return trial < 60 ? 48 * trial : 0; }
static double until_two_thirds(double trial) { return fmin(trial, 40); }

SD_TEST(rates_are_exact) {
  static const struct {
    const char *name;
    double (*value)(double);
    size_t count;
    double spacing;
    sd_trend_kind kind;
    double rate;
  } rows[] = {{"steady", steady, 20, 1, SD_TREND_SUSTAINED, 48},
              {"sampled ever more thinly", steady, 200, 1.05, SD_TREND_SUSTAINED, 48},
              {"every fifth of twenty", fifths, 20, 1, SD_TREND_SUSTAINED, 0.2},
              {"doubling", doubled, 60, 1, SD_TREND_SUSTAINED, 100},
              {"doubling only twice", doubled_from_twenty, 60, 1, SD_TREND_SUSTAINED, 100},
              {"cleaned up at the end", freed_before_last_mark, 60, 1, SD_TREND_SUSTAINED, 48},
              {"stops after the middle", until_two_thirds, 60, 1, SD_TREND_DOUBTFUL, 20.0 / 59},
              {"too few points", steady, SD_TREND_POINTS_MIN - 1, 1, SD_TREND_FLAT, 0}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    sd_trend trend = trend_of(rows[i].value, rows[i].count, rows[i].spacing);
    sd_expect_int(trend.kind, rows[i].kind);
    sd_expect(fabs(trend.rate - rows[i].rate) < 1e-6);
  }
}

SD_TEST(the_distributions_agree_with_printed_tables) {
  static const struct {
    double t;
    size_t degrees;
    double tail;
  } rows[] = {{6.314, 1, 0.05}, {9.925, 2, 0.005}, {5.893, 5, 0.001}, {2.228, 10, 0.025}};
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    sd_expect(fabs(sd_student_tail(rows[i].t, rows[i].degrees) / rows[i].tail - 1) < 0.002);
  sd_expect(fabs(sd_normal_tail(1.96) - 0.025) < 1e-5);
  const sd_point three_up_one_down[] = {{0, 0}, {1, 1}, {2, 1}, {3, 2}, {4, 1}, {5, 3}};
  sd_expect(fabs(sd_sign_chance(three_up_one_down, SD_COUNT(three_up_one_down)) - 5.0 / 16) < 1e-9);
}
