// A job may name its phases. Growth that lasts through one is found though it ends with it.
#include "leak/judge/growth.h"

// The part of the gain that a phase must have, for the growth to be called its own.
static const double phase_share_min = 0.9;

static const char *phase_at(const sd_history *history, const sd_axis *axis, size_t point) {
  return history->samples.items[axis->samples[point]].phase;
}

static bool has_share(const sd_growth *growth, const sd_series *series) {
  SD_EACH(share, &growth->shares) {
    if (share->series == series) return true;
  }
  return false;
}

// Whether most of what the phase gained is still there when the process is last seen.
static bool is_kept(const sd_growth *growth, const sd_axis *life) {
  const sd_axis *axis = &growth->axis;
  size_t end = axis->samples[axis->count - 1], last = life->samples[life->count - 2];
  size_t samples[] = {axis->samples[0], end, last > end ? last : end};
  double values[SD_COUNT(samples)] = {0};
  SD_EACH(share, &growth->shares) {
    sd_series_add_to(share->series, growth->measure,
                     &(sd_axis){.samples = samples, .count = SD_COUNT(samples)}, values);
  }
  return 2 * values[2] > values[0] + values[1];
}

// Takes the growth over. It replaces a doubt about the same series, and yields to a certainty.
static void offer(sd_growth *growth, sd_growths *growths, size_t first) {
  for (size_t i = first; i < growths->count; i++) {
    sd_growth *known = &growths->items[i];
    if (!has_share(known, sd_growth_series(growth))) continue;
    sd_growth_free(known->downgrade ? known : growth);
    if (known->downgrade) *known = *growth;
    return;
  }
  *SD_PUSH(growths) = *growth;
}

void sd_search_phases(const sd_history *history, const sd_lifetime *lifetime, sd_axis life,
                      size_t first, sd_growths *growths) {
  for (size_t from = 0, to = 1; life.in_trials && from < life.count; from = to++) {
    const char *phase = phase_at(history, &life, from);
    while (to < life.count && phase_at(history, &life, to) == phase) to++;
    sd_axis axis = {life.x + from, life.samples + from, to - from, .in_trials = true};
    if (!phase || axis.count == life.count || axis.count < SD_TREND_POINTS_MIN ||
        sd_axis_end(&axis) - axis.x[0] + 1 < SD_TRIALS_MIN)
      continue;
    sd_growths found = {0};
    sd_search_growths(history, lifetime, axis, &found);
    SD_EACH(growth, &found) {
      if (!growth->downgrade && is_kept(growth, &life)) offer(growth, growths, first);
      else sd_growth_free(growth);
    }
    free(found.items);
  }
}

// What a series gained in one phase, or with `any` in all and none. Its first amount is no gain.
static double gain_in(const sd_history *history, const sd_growth *growth, const char *phase,
                      bool any) {
  const sd_series *series = sd_growth_series(growth);
  sd_measure measure = sd_is_in_bytes(growth->measure) ? SD_BYTES : SD_ITEMS;
  double gain = 0;
  // Cleaning up before the last mark would cancel all the rest.
  for (size_t i = 1; i < series->changes.count; i++) {
    const sd_change *change = &series->changes.items[i];
    if (change->sample + 1 >= growth->holder->last_sample) break;
    const sd_sample *sample = &history->samples.items[change->sample];
    // Samples that are trials apart have no phase if the job went through several.
    bool is_mixed = !sample->phase && sample->trials > sample[-1].trials + 1;
    if (!is_mixed && (any || sample->phase == phase))
      gain += (double)(change->amount.of[measure] - change[-1].amount.of[measure]);
  }
  return gain;
}

const char *sd_growth_phase(const sd_history *history, const sd_growth *growth) {
  double whole = gain_in(history, growth, NULL, true), most = 0;
  const char *tried = NULL, *best = NULL;
  SD_EACH(change, &sd_growth_series(growth)->changes) {
    const char *phase = history->samples.items[change->sample].phase;
    if (!phase || phase == tried || phase == best) continue;
    double gain = gain_in(history, growth, tried = phase, false);
    if (gain <= most) continue;
    most = gain;
    best = phase;
  }
  return whole > 0 && most >= phase_share_min * whole ? best : NULL;
}
