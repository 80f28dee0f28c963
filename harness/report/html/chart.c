#include "report/html/chart.h"

#include <math.h>

#include "report/markup.h"
#include "report/wording.h"

enum { WIDTH = 460, HEIGHT = 220, LEFT = 84, RIGHT = 436, TOP = 20, BOTTOM = 180 };
enum { LINES_MAX = 6, CHARTS_MAX = 64, BUCKETS = 300, TICKS = 4 };

typedef struct line {
  const json_t *entry, *xs, *ys;
} line;

typedef struct chart {
  const char *title, *x_name, *unit;
  line lines[LINES_MAX];
  size_t count, left_out;
} chart;
typedef SD_LIST(chart) charts;

typedef struct axis {
  double low, high, step;
} axis;

static double value_at(const json_t *array, size_t index) {
  return fmax(-1e15, fmin(1e15, json_number_value(json_array_get(array, index))));
}

static size_t point_count(const line *each) {
  size_t xs = json_array_size(each->xs), ys = json_array_size(each->ys);
  return xs < ys ? xs : ys;
}

// Widens the range to round ticks: whole ones for counts, and whole KiB or MiB for bytes.
static axis round_axis(axis range, const char *unit) {
  double step = fmax(range.high - range.low, 1) / TICKS, scale = 1;
  for (; unit && strcmp(unit, "bytes") == 0 && step / scale >= 512;) scale *= 1024;
  step = fmax(step / scale, 1);
  double power = pow(10, floor(log10(step))), lead = step / power;
  step = scale * power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
  double low = floor(range.low / step) * step;
  return (axis){low, fmax(ceil(range.high / step) * step, low + step), step};
}

static axis measure(const chart *self, bool vertical, bool from_zero) {
  axis range = {from_zero ? 0 : INFINITY, -INFINITY};
  for (const line *each = self->lines; each < self->lines + self->count; each++) {
    for (size_t i = 0; i < point_count(each); i++) {
      double value = value_at(vertical ? each->ys : each->xs, i);
      range.low = fmin(range.low, value);
      range.high = fmax(range.high, value);
    }
  }
  return round_axis(range, vertical ? self->unit : NULL);
}

static double place(axis range, double value, double from, double to) {
  return from + (value - range.low) / (range.high - range.low) * (to - from);
}

// In the unit of the step, so that no two ticks read the same.
static char *describe_tick(double value, double step, const char *unit) {
  static const char *const sizes[] = {"B", "KiB", "MiB", "GiB"};
  if (!unit || strcmp(unit, "bytes") != 0) return sd_format("%.0f", value);
  size_t size = 0;
  for (; step >= 1024 && size + 1 < SD_COUNT(sizes); size++) step /= 1024, value /= 1024;
  return sd_format("%.0f %s", value, sizes[size]);
}

static void draw_axes(const chart *self, axis x, axis y, sd_buffer *out) {
  for (int tick = 0; tick <= 2 * TICKS && y.low + tick * y.step <= y.high; tick++) {
    double value = y.low + tick * y.step, at = place(y, value, BOTTOM, TOP);
    SD_AUTO_FREE char *label = describe_tick(value, y.step, self->unit);
    sd_markup(out,
              "<path class=\"grid\" d=\"M%d %.1fH%d\"/>"
              "<text class=\"faint\" x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>",
              LEFT, at, RIGHT, LEFT - 6, at + 4, label);
  }
  for (int tick = 0; tick <= 2 * TICKS && x.low + tick * x.step <= x.high; tick++) {
    double value = x.low + tick * x.step;
    SD_AUTO_FREE char *label = describe_tick(value, x.step, NULL);
    sd_markup(out, "<text class=\"faint\" x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>",
              place(x, value, LEFT, RIGHT), BOTTOM + 16, label);
  }
  sd_markup(out, "<text class=\"faint\" x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>",
            (LEFT + RIGHT) / 2, HEIGHT - 6, self->x_name);
}

static void draw_warmup(const chart *self, axis x, sd_buffer *out) {
  double warmup = fmin(sd_json_real(self->lines[0].entry, "warmup"), x.high);
  if (warmup <= x.low) return;
  double width = place(x, warmup, LEFT, RIGHT) - LEFT;
  sd_markup(out, "<rect class=\"warmup\" x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\"/>", LEFT,
            TOP, width, BOTTOM - TOP);
  sd_markup(out, "<text class=\"faint\" x=\"%d\" y=\"%d\">warm-up</text>", LEFT + 2, TOP - 6);
}

// A long series keeps the lowest and the highest point of each bucket, so no peak is lost.
static void draw_line(const line *each, size_t colour, axis x, axis y, sd_buffer *out) {
  size_t count = point_count(each), bucket = (count + BUCKETS - 1) / BUCKETS;
  sd_markup(out, "<polyline class=\"line c%zu\" points=\"", colour);
  for (size_t first = 0; first < count; first += bucket) {
    size_t low = first, high = first;
    for (size_t i = first; i < first + bucket && i < count; i++) {
      if (value_at(each->ys, i) < value_at(each->ys, low)) low = i;
      if (value_at(each->ys, i) >= value_at(each->ys, high)) high = i;
    }
    size_t kept[] = {low < high ? low : high, low < high ? high : low};
    for (size_t i = low == high; i < SD_COUNT(kept); i++)
      sd_markup(out, "%.1f,%.1f ", place(x, value_at(each->xs, kept[i]), LEFT, RIGHT),
                place(y, value_at(each->ys, kept[i]), BOTTOM, TOP));
  }
  sd_markup(out, "\"/><circle class=\"dot c%zu\" r=\"3\" cx=\"%.1f\" cy=\"%.1f\"/>", colour,
            place(x, value_at(each->xs, count - 1), LEFT, RIGHT),
            place(y, value_at(each->ys, count - 1), BOTTOM, TOP));
}

static void draw_key(const chart *self, size_t index, sd_buffer *out) {
  const line *each = &self->lines[index];
  const char *name = sd_json_text(each->entry, "name");
  SD_AUTO_FREE char *last =
      sd_describe_amount(value_at(each->ys, point_count(each) - 1), self->unit);
  sd_markup(out, "<span class=\"key\"><i class=\"c%zu\"></i>%s", index,
            name ? name : sd_json_text(each->entry, "engine"));
  int shard = (int)sd_json_integer(each->entry, "shard");
  if (shard) sd_markup(out, ", shard %d", shard);
  sd_markup(out, ": ends at %s</span> ", last);
}

static void draw_chart(const chart *self, bool from_zero, sd_buffer *out) {
  axis x = measure(self, false, false), y = measure(self, true, from_zero);
  sd_markup(out,
            "<figure class=\"chart\"><b>%s</b><svg role=\"img\" aria-label=\"%s by %s\" "
            "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">",
            self->title, self->title, self->x_name, WIDTH, HEIGHT, WIDTH, HEIGHT);
  draw_warmup(self, x, out);
  draw_axes(self, x, y, out);
  for (size_t i = 0; i < self->count; i++) draw_line(&self->lines[i], i, x, y, out);
  sd_markup(out, "</svg><figcaption>");
  for (size_t i = 0; i < self->count; i++) draw_key(self, i, out);
  if (self->left_out) sd_markup(out, "%zu more lines are not drawn.", self->left_out);
  sd_markup(out, "</figcaption></figure>\n");
}

// Puts the line on the chart that has the same title and axes as `like`.
static void add_line(charts *all, chart like, line added) {
  bool ever_used = false;
  for (size_t i = 0; i < point_count(&added); i++) ever_used |= value_at(added.ys, i) != 0;
  if (!ever_used) return;
  chart *home = NULL;
  SD_EACH(each, all) {
    if (strcmp(each->title, like.title) == 0 && strcmp(each->x_name, like.x_name) == 0 &&
        strcmp(sd_or_empty(each->unit), sd_or_empty(like.unit)) == 0)
      home = each;
  }
  if (!home && all->count == CHARTS_MAX) return;
  if (!home) *(home = SD_PUSH(all)) = like;
  if (home->count < LINES_MAX) home->lines[home->count++] = added;
  else home->left_out++;
}

static void draw_and_free(charts *all, bool from_zero, sd_buffer *out) {
  if (all->count) sd_markup(out, "<div class=\"charts\">");
  SD_EACH(each, all) draw_chart(each, from_zero, out);
  if (all->count) sd_markup(out, "</div>\n");
  free(all->items);
}

void sd_draw_series(const json_t *series, bool from_zero, sd_buffer *out) {
  charts all = {0};
  for (size_t i = 0; i < json_array_size(series); i++) {
    const json_t *entry = json_array_get(series, i), *trials = json_object_get(entry, "trials");
    // The kind is that of a finding, and a chart of a healthy run must not be headed "growth".
    const char *title = sd_json_text(entry, from_zero ? "name" : "kind");
    add_line(&all,
             (chart){sd_or_empty(title), trials ? "trial" : "seconds", sd_json_text(entry, "unit")},
             (line){entry, trials ? trials : json_object_get(entry, "seconds"),
                    json_object_get(entry, "values")});
  }
  draw_and_free(&all, from_zero, out);
}

void sd_draw_coverage(const json_t *coverage, sd_buffer *out) {
  charts all = {0};
  for (size_t i = 0; i < json_array_size(coverage); i++) {
    const json_t *entry = json_array_get(coverage, i);
    add_line(&all, (chart){sd_or_empty(sd_json_text(entry, "target")), "seconds", "edges"},
             (line){entry, json_object_get(entry, "seconds"), json_object_get(entry, "edges")});
  }
  draw_and_free(&all, true, out);
}
