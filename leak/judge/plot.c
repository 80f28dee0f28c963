// The series that reports draw. docs/leak.md gives their shape.
#include <math.h>

#include "leak/judge/growth.h"

static json_t *plot(const char *name, sd_resource resource, const char *unit, const sd_axis *axis,
                    const double *values) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "name", name);
  sd_json_set_text(json, "kind", sd_growth_kind_name(sd_words_for(resource)->kind));
  sd_json_set_text(json, "unit", unit);
  json_t *xs = sd_json_set(json, axis->in_trials ? "trials" : "seconds", json_array());
  json_t *ys = sd_json_set(json, "values", json_array());
  for (size_t i = 0; i < axis->count; i++) {
    sd_json_append(xs, sd_json_number(round(axis->x[i] * 1e3) / 1e3));
    sd_json_append(ys, sd_json_number(values[i]));
  }
  double middle = (axis->x[0] + axis->x[axis->count - 1]) / 2;
  sd_json_set(json, "warmup",
              sd_json_number(axis->in_trials ? floor(middle) : round(middle * 1e3) / 1e3));
  return json;
}

json_t *sd_plot_growth(const sd_growth *growth) {
  const sd_resource_words *words = sd_words_for(growth->resource);
  bool in_bytes = growth->measure == SD_BYTES || growth->measure == SD_OLD_BYTES;
  bool old = growth->measure == SD_OLD_BYTES || growth->measure == SD_OLD_ITEMS;
  SD_AUTO_FREE char *name = sd_format("%s of pid %d (%s)%s", words->what, growth->holder->pid,
                                      growth->holder->name, old ? ", older than one trial" : "");
  json_t *json = plot(name, growth->resource, in_bytes ? "bytes" : words->items, &growth->axis,
                      growth->values);
  sd_json_set_integer(json, "pid", growth->holder->pid);
  return json;
}

json_t *sd_plot_totals(const sd_history *history, const sd_axis *axis) {
  json_t *plots = sd_must(json_array());
  for (sd_resource resource = 0; resource < SD_RESOURCES && axis->count; resource++) {
    const sd_series *total = &history->totals[resource];
    // The tree's own count says the same.
    if (!total->changes.count || resource == SD_RESOURCE_PROCESS) continue;
    const sd_resource_words *words = sd_words_for(resource);
    SD_AUTO_FREE double *values = sd_alloc(axis->count, sizeof *values);
    sd_series_add_to(total, words->in_bytes ? SD_BYTES : SD_ITEMS, axis, values);
    const char *name = resource == SD_RESOURCE_TREE ? "processes" : words->what;
    sd_json_append(plots,
                   plot(name, resource, words->in_bytes ? "bytes" : words->items, axis, values));
  }
  return plots;
}
