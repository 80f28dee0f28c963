// The series that reports draw. docs/leak.md gives their shape.
#include <math.h>

#include "leak/judge/growth.h"

static sd_plot plot(const char *name, sd_resource resource, const char *unit, const sd_axis *axis,
                    const double *values) {
  sd_plot line = {.name = sd_copy_text(name),
                  .kind = sd_copy_text(sd_growth_kind_name(sd_words_for(resource)->kind)),
                  .unit = sd_copy_text(unit)};
  for (size_t i = 0; i < axis->count; i++) {
    *SD_PUSH(axis->in_trials ? &line.trials : &line.seconds) = round(axis->x[i] * 1e3) / 1e3;
    *SD_PUSH(&line.values) = values[i];
  }
  double middle = (axis->x[0] + axis->x[axis->count - 1]) / 2;
  line.warmup = axis->in_trials ? floor(middle) : round(middle * 1e3) / 1e3;
  return line;
}

sd_plot sd_plot_growth(const sd_growth *growth) {
  const sd_resource_words *words = sd_words_for(growth->resource);
  bool in_bytes = growth->measure == SD_BYTES || growth->measure == SD_OLD_BYTES;
  bool old = growth->measure == SD_OLD_BYTES || growth->measure == SD_OLD_ITEMS;
  SD_AUTO_FREE char *name = sd_format("%s of pid %d (%s)%s", words->what, growth->holder->pid,
                                      growth->holder->name, old ? ", older than one trial" : "");
  sd_plot line = plot(name, growth->resource, in_bytes ? "bytes" : words->items, &growth->axis,
                      growth->values);
  line.pid = growth->holder->pid;
  return line;
}

sd_plots sd_plot_totals(const sd_history *history, const sd_axis *axis) {
  sd_plots plots = {0};
  for (sd_resource resource = 0; resource < SD_RESOURCES && axis->count; resource++) {
    const sd_series *total = &history->totals[resource];
    // The tree's own count says the same.
    if (!total->changes.count || resource == SD_RESOURCE_PROCESS) continue;
    const sd_resource_words *words = sd_words_for(resource);
    SD_AUTO_FREE double *values = sd_alloc(axis->count, sizeof *values);
    sd_series_add_to(total, words->in_bytes ? SD_BYTES : SD_ITEMS, axis, values);
    const char *name = resource == SD_RESOURCE_TREE ? "processes" : words->what;
    *SD_PUSH(&plots) = plot(name, resource, words->in_bytes ? "bytes" : words->items, axis, values);
  }
  return plots;
}
