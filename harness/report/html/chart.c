#include "report/html/chart.h"

#include <math.h>

#include "report/markup.h"
#include "report/wording.h"

enum { WIDTH = 460, HEIGHT = 220, LEFT = 84, RIGHT = 436, TOP = 20, BOTTOM = 180 };
enum { LINES_MAX = 6, CHARTS_MAX = 64, BUCKETS = 300, TICKS = 4 };

typedef struct line {
  const sd_numbers *xs, *ys;
  double base; // is taken from each of `ys`
  double warmup;
  char *label; // owned
} line;

typedef struct chart {
  const char *title, *x_name, *unit;
  line lines[LINES_MAX];
  size_t count, left_out;
  bool gains; // the lines show what was gained, not what is held
} chart;
typedef SD_LIST(chart) charts;

typedef struct axis {
  double low, high, step;
} axis;

static double bounded(double value) { return fmax(-1e15, fmin(1e15, value)); }
static double x_at(const line *each, size_t index) { return bounded(each->xs->items[index]); }
static double y_at(const line *each, size_t index) {
  return bounded(each->ys->items[index] - each->base);
}

static size_t point_count(const line *each) {
  size_t xs = each->xs->count, ys = each->ys->count;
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

static axis measure(const chart *self, bool vertical) {
  axis range = {vertical ? 0 : INFINITY, -INFINITY};
  for (const line *each = self->lines; each < self->lines + self->count; each++) {
    for (size_t i = 0; i < point_count(each); i++) {
      double value = vertical ? y_at(each, i) : x_at(each, i);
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
  double warmup = fmin(self->lines[0].warmup, x.high);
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
      if (y_at(each, i) < y_at(each, low)) low = i;
      if (y_at(each, i) >= y_at(each, high)) high = i;
    }
    size_t kept[] = {low < high ? low : high, low < high ? high : low};
    for (size_t i = low == high; i < SD_COUNT(kept); i++)
      sd_markup(out, "%.1f,%.1f ", place(x, x_at(each, kept[i]), LEFT, RIGHT),
                place(y, y_at(each, kept[i]), BOTTOM, TOP));
  }
  sd_markup(out, "\"/><circle class=\"dot c%zu\" r=\"3\" cx=\"%.1f\" cy=\"%.1f\"/>", colour,
            place(x, x_at(each, count - 1), LEFT, RIGHT),
            place(y, y_at(each, count - 1), BOTTOM, TOP));
}

static void draw_key(const chart *self, size_t index, sd_buffer *out) {
  const line *each = &self->lines[index];
  SD_AUTO_FREE char *last = sd_describe_amount(y_at(each, point_count(each) - 1), self->unit);
  sd_markup(out, "<span class=\"key\"><i class=\"c%zu\"></i>%s: %s %s</span> ", index, each->label,
            self->gains ? "gained" : "ends at", last);
}

static void draw_chart(const chart *self, sd_buffer *out) {
  axis x = measure(self, false), y = measure(self, true);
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
  SD_AUTO_FREE char *label = added.label;
  bool ever_used = false;
  for (size_t i = 0; i < point_count(&added); i++) ever_used |= y_at(&added, i) != 0;
  if (!ever_used) return;
  chart *home = NULL;
  SD_EACH(each, all) {
    if (strcmp(each->title, like.title) == 0 && strcmp(each->x_name, like.x_name) == 0 &&
        strcmp(sd_or_empty(each->unit), sd_or_empty(like.unit)) == 0)
      home = each;
  }
  if (!home && all->count == CHARTS_MAX) return;
  if (!home) *(home = SD_PUSH(all)) = like;
  if (home->count == LINES_MAX) home->left_out++;
  else
    home->lines[home->count++] =
        (line){added.xs, added.ys, added.base, added.warmup, SD_MOVE(label)};
}

static void draw_and_free(charts *all, sd_buffer *out) {
  if (all->count) sd_markup(out, "<div class=\"charts\">");
  SD_EACH(each, all) {
    draw_chart(each, out);
    for (size_t i = 0; i < each->count; i++) free(each->lines[i].label);
  }
  if (all->count) sd_markup(out, "</div>\n");
  free(all->items);
}

static char *label_plot(const sd_plot *plot) {
  if (plot->place && plot->name) return sd_format("%s, %s", plot->place, plot->name);
  return sd_copy_text(plot->place ? plot->place : plot->name);
}

static void draw_plots(const sd_plots *series, bool gains, sd_buffer *out) {
  charts all = {0};
  SD_EACH(plot, series) {
    bool by_trial = plot->trials.count > 0;
    // The kind is that of a finding, and a chart of a healthy run must not be headed "growth".
    const char *title = sd_or_empty(gains ? plot->kind : plot->name);
    double base = gains && plot->values.count ? plot->values.items[0] : 0;
    add_line(&all, (chart){title, by_trial ? "trial" : "seconds", plot->unit, .gains = gains},
             (line){by_trial ? &plot->trials : &plot->seconds, &plot->values, base, plot->warmup,
                    label_plot(plot)});
  }
  draw_and_free(&all, out);
}

void sd_draw_growth(const sd_plots *series, sd_buffer *out) { draw_plots(series, true, out); }
void sd_draw_totals(const sd_plots *series, sd_buffer *out) { draw_plots(series, false, out); }

void sd_draw_coverage(const sd_coverage_curves *coverage, sd_buffer *out) {
  charts all = {0};
  SD_EACH(curve, coverage) {
    char *label = sd_format("%s", sd_or_empty(curve->engine));
    if (curve->shard) sd_set_text(&label, "%s, shard %d", label, (int)curve->shard);
    add_line(&all, (chart){sd_or_empty(curve->target), "seconds", "edges"},
             (line){&curve->seconds, &curve->edges, .label = label});
  }
  draw_and_free(&all, out);
}
