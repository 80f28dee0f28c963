#include "leak/judge/tests/curves.h"

#include <math.h>

#include "base/bytes.h"

static double uniform(uint64_t *random) { return (double)(sd_random_next(random) >> 11) * 0x1p-53; }
// Nearly normal, with a standard deviation of one.
static double noise(uint64_t *random) {
  return 2 * (uniform(random) + uniform(random) + uniform(random) - 1.5);
}

#define CURVE(name)                                                                                \
  static double name(double t, double n, double shape, double *state, uint64_t *random)
CURVE(scatter) { return 100 * noise(random); }
CURVE(spikes) { return uniform(random) < shape / 2 ? 1000 * uniform(random) : 0; }
CURVE(wander) { return *state = 0.9 * *state + 100 * noise(random); }
CURVE(random_walk) { return *state += 100 * noise(random); }
CURVE(warm_up) { return fmin(t, n / 2 * shape); }
CURVE(noisy_warm_up) { return 100 * fmin(t, n / 2 * shape) + 100 * noise(random); }
CURVE(step) { return t > n * shape ? 1000 : 0; }
CURVE(noisy_step) { return (t > n * shape ? 1000 : 0) + 100 * noise(random); }
CURVE(sawtooth) { return fmod(t, 2 + floor(shape * (n / 2 - 1))); }
CURVE(noisy_sawtooth) { return 100 * fmod(t, 2 + floor(shape * (n / 2 - 1))) + 50 * noise(random); }
CURVE(random_batches) { return *state = uniform(random) < 0.15 ? 0 : *state + 1; }
CURVE(record_high) { return *state = fmax(*state, uniform(random)); }
CURVE(settling) { return floor(1e4 * (1 - exp(-t / (n * (0.03 + shape / 5))))); }
CURVE(random_keys) { return *state += uniform(random) > *state / ceil(n / 5); }
CURVE(until_late) { return fmin(t, n * (0.5 + shape / 4)); }
CURVE(noisy_until_late) { return 100 * fmin(t, n * (0.4 + shape / 4)) + 100 * noise(random); }
CURVE(noisy_settling) { return settling(t, n, shape, state, random) + 100 * noise(random); }
CURVE(slow_step) { return fmin(fmax(t - floor(n * shape), 0), n / 10); }
CURVE(late_ramp) { return fmax(t - n * (0.7 + shape / 4), 0); }
CURVE(rare_moves) { return *state += uniform(random) < 0.2 ? copysign(1, noise(random)) : 0; }

CURVE(steady) { return 48 * t; }
CURVE(every_fifth) { return floor((t + 5 * shape) / 5); }
CURVE(by_chance) { return *state += uniform(random) < 0.3; }
CURVE(doubling) { return exp2(ceil(log2(t * (1 + shape)))); }
CURVE(by_half) { return pow(1.5, ceil(log(t * (1 + shape)) / log(1.5))); }
CURVE(by_any_factor) {
  while (*state < t) *state = fmax(*state * (1.05 + shape * shape), 1 + shape);
  return *state;
}
CURVE(by_an_eighth) { return *state = *state < t ? t * 1.125 + 2 * shape : *state; }
CURVE(at_squares) { return pow(floor(sqrt(t * (1 + shape))), 2); }
CURVE(widening_warm_up) { return by_an_eighth(fmin(t, n / 2), n, shape, state, random); }
CURVE(square_root) { return floor(1000 * sqrt(t)); }
CURVE(after_warm_up) { return 1000 * fmin(t, n / 2 * shape) + 48 * t; }
CURVE(with_a_step) { return (t > n * shape ? 1e6 : 0) + 48 * t; }
CURVE(under_spikes) { return 48 * t + (uniform(random) < 0.15 ? 1e6 : 0); }
CURVE(under_scatter) { return 30 * t + 100 * noise(random); }
CURVE(under_sawtooth) { return 48 * t + 24000 * fmod(t, 3 + floor(shape * n / 8)); }
CURVE(one_in_five) { return *state += uniform(random) < 0.2; }
CURVE(by_chance_after_warm_up) { return *state += t < n / 3 * shape ? 50 : uniform(random) < 0.5; }
CURVE(drifting_walk) { return *state += 100 + 100 * noise(random); }
CURVE(by_chance_under_sawtooth) {
  return by_chance(t, n, shape, state, random) + 50 * fmod(t, 2 + floor(shape * 4));
}

const curve curves[] = {
    {"scatter", false, 0.005, scatter},
    {"spikes", false, 0, spikes},
    {"a level that wanders", false, 0.01, wander},
    {"a random walk", false, 0.015, random_walk},
    {"warm-up", false, 0, warm_up},
    {"warm-up with noise", false, 0.002, noisy_warm_up},
    {"one step", false, 0, step},
    {"one step with noise", false, 0.005, noisy_step},
    {"sawtooth", false, 0, sawtooth},
    {"sawtooth with noise", false, 0.005, noisy_sawtooth},
    {"batches of random length", false, 0.03, random_batches},
    {"the largest so far", false, 0.01, record_high},
    {"a cache that settles", false, 0, settling},
    {"a cache of random keys", false, 0.01, random_keys},
    {"warm-up that ends after the middle", false, 0, until_late},
    {"the same with noise", false, 0.02, noisy_until_late},
    {"a cache that settles, with noise", false, 0.02, noisy_settling},
    {"one step over a tenth of the run", false, 0, slow_step},
    {"a cache that starts to fill late", false, 0, late_ramp},
    {"rare moves up and down", false, 0.02, rare_moves},
    {"steady", true, 0, steady},
    {"every fifth trial", true, 0, every_fifth},
    {"three trials in ten, at random", true, 0.02, by_chance},
    {"doubling", true, 0, doubling},
    {"growing by half", true, 0, by_half},
    {"growing by any factor", true, 0, by_any_factor},
    {"growing by an eighth", true, 0, by_an_eighth},
    {"larger steps at square numbers", true, 0, at_squares},
    {"growing by an eighth until the middle", false, 0, widening_warm_up},
    {"square root", true, 0, square_root},
    {"steady after a large warm-up", true, 0, after_warm_up},
    {"steady with one large step", true, 0, with_a_step},
    {"steady under spikes", true, 0.01, under_spikes},
    {"a third of the scatter for each trial", true, 0.1, under_scatter},
    {"steady under a sawtooth", true, 0, under_sawtooth},
    {"one trial in five, at random", true, 0.06, one_in_five},
    {"at random after a warm-up", true, 0.15, by_chance_after_warm_up},
    {"a random walk with drift", true, 0.05, drifting_walk},
    {"at random under a sawtooth", true, 0.5, by_chance_under_sawtooth},
};
const size_t curve_count = SD_COUNT(curves);

double share_wrong(const curve *family, size_t trials, size_t draws) {
  double x[CURVE_POINTS_MAX], y[CURVE_POINTS_MAX];
  uint64_t random = 1;
  size_t wrong = 0;
  for (size_t draw = 0; draw < draws; draw++) {
    double shape = uniform(&random), state = 0;
    for (size_t i = 0; i < trials; i++) {
      x[i] = (double)i + 1;
      y[i] = family->value(x[i], (double)trials, shape, &state, &random);
    }
    wrong += (sd_find_trend(x, y, trials, 1).kind == SD_TREND_SUSTAINED) != family->leaks;
  }
  return (double)wrong / (double)draws;
}
