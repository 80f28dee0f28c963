// The series that reports draw. docs/internals/leak.md gives their shape.
#include <math.h>

#include "base/file.h"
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
  bool in_bytes = sd_is_in_bytes(growth->measure) || !words->items;
  bool old = growth->measure == SD_OLD_BYTES || growth->measure == SD_OLD_ITEMS;
  SD_AUTO_FREE char *name =
      sd_format("%s of pid %d (%s)%s", words->what, growth->holder->pid,
                sd_lifetime_title(growth->holder), old ? ", older than one trial" : "");
  SD_AUTO_FREE double *values = sd_growth_values(growth, growth->measure);
  sd_plot line =
      plot(name, growth->resource, in_bytes ? "bytes" : words->items, &growth->axis, values);
  line.pid = growth->holder->pid;
  const sd_frame *frame = sd_stack_own_frame(&growth->stack);
  if (frame && frame->file && frame->line)
    line.place = sd_format("%s:%d", sd_base_name(frame->file), frame->line);
  else if (frame) line.place = sd_frame_describe(frame);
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
    const char *name = words->what;
    if (resource == SD_RESOURCE_TREE) name = "processes";
    if (resource == SD_RESOURCE_PYTHON_OBJECTS) name = "Python's small objects";
    *SD_PUSH(&plots) = plot(name, resource, words->in_bytes ? "bytes" : words->items, axis, values);
  }
  return plots;
}
