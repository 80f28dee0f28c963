#include "leak/history.h"

#include <stdio.h>

sd_amount sd_series_latest(const sd_series *series) {
  size_t count = series->changes.count;
  return count ? series->changes.items[count - 1].amount : (sd_amount){{0}};
}

void sd_series_record(sd_series *series, size_t sample, sd_amount amount) {
  sd_amount latest = sd_series_latest(series);
  if (memcmp(&latest, &amount, sizeof amount) == 0) return;
  // Most series never change again after start-up, and there may be a hundred thousand.
  if (!series->changes.items) {
    series->changes.capacity = 2;
    series->changes.items = sd_alloc(series->changes.capacity, sizeof(sd_change));
  }
  *SD_PUSH(&series->changes) = (sd_change){sample, amount};
}

void sd_series_link(sd_series *series, uint32_t stack) {
  SD_EACH(known, &series->points_to) {
    if (*known == stack) return;
  }
  if (stack && stack != series->stack) *SD_PUSH(&series->points_to) = stack;
}

static void clear_series(sd_series *series) {
  free(series->example);
  free(series->changes.items);
  free(series->points_to.items);
}

sd_series *sd_lifetime_add_series(sd_lifetime *lifetime, sd_resource resource, uint32_t stack) {
  sd_series *series = sd_alloc(1, sizeof *series);
  series->resource = resource;
  series->stack = stack;
  *SD_PUSH(&lifetime->series) = series;
  return series;
}

void sd_lifetime_drop_series(sd_lifetime *lifetime) {
  SD_EACH(series, &lifetime->series) {
    clear_series(*series);
    free(*series);
  }
  free(SD_MOVE(lifetime->series.items));
  lifetime->series.count = lifetime->series.capacity = 0;
}

sd_lifetime *sd_history_add_lifetime(sd_history *history, pid_t pid, const char *name) {
  sd_lifetime *lifetime = sd_alloc(1, sizeof *lifetime);
  lifetime->pid = pid;
  snprintf(lifetime->name, sizeof lifetime->name, "%s", name);
  lifetime->first_sample = history->samples.count ? history->samples.count - 1 : 0;
  lifetime->last_sample = lifetime->first_sample;
  *SD_PUSH(&history->lifetimes) = lifetime;
  return lifetime;
}

void sd_history_free(sd_history *history) {
  SD_EACH(lifetime, &history->lifetimes) {
    sd_lifetime_drop_series(*lifetime);
    free((*lifetime)->unseen);
    free(*lifetime);
  }
  for (size_t i = 0; i < SD_RESOURCES; i++) clear_series(&history->totals[i]);
  free(history->lifetimes.items);
  free(history->samples.items);
  *history = (sd_history){0};
}
