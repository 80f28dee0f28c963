#include "fuzz/campaign/status.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>

#include "base/ci_log.h"
#include "base/text.h"
#include "fuzz/campaign/summary.h"
#include "fuzz/engine/engine.h"

enum { WORKERS_SHOWN = 12 };
static const double redraw_interval_s = 0.5, log_interval_s_min = 5, log_lines_wanted = 50;

// 0 if standard error is not a terminal that can be redrawn.
static size_t terminal_columns(void) {
  const char *type = getenv("TERM");
  struct winsize size;
  if (!type || strcmp(type, "dumb") == 0 || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col ? size.ws_col : 80;
}

static void describe_worker(const sd_worker *worker, double now_s, sd_strings *lines) {
  const sd_fuzz_lane *lane = worker->entry->lane;
  SD_AUTO_FREE char *label =
      sd_format("  %-16s %-9s", lane->target, sd_engines[lane->engine]->name);
  if (worker->is_examining) sd_strings_add(lines, "%s examining what it found", label);
  else if (!lane->edges) sd_strings_add(lines, "%s starting", label);
  else
    sd_strings_add(lines, "%s %7.0f runs/s %6" PRId64 " edges, the last found %s ago", label,
                   worker->runs_per_s, lane->edges,
                   sd_short_duration(now_s - lane->last_new_s).text);
}

static void describe(const sd_campaign *campaign, sd_strings *lines) {
  int64_t runs = 0;
  SD_EACH(lane, &campaign->state.lanes) runs += (*lane)->runs;
  sd_strings_add(lines, "fuzzing: %s of %s, %" PRId64 " runs, %zu finds",
                 sd_short_duration(sd_seconds_since(campaign->start_ns)).text,
                 sd_short_duration(campaign->options->seconds).text, runs, campaign->find_count);
  for (int i = 0; i < campaign->worker_count && i < WORKERS_SHOWN; i++) {
    const sd_worker *worker = &campaign->workers[i];
    if (worker->entry) describe_worker(worker, sd_campaign_seconds(campaign), lines);
  }
}

// A line that wrapped could not be erased by counting lines.
static void append_lines(sd_buffer *out, const sd_strings *lines, size_t columns) {
  SD_EACH(line, lines) {
    SD_AUTO_BUFFER shown = {0};
    sd_append_printable(&shown, sd_bytes_of(*line), false);
    sd_buffer_append(out, shown.data, columns && shown.size >= columns ? columns - 1 : shown.size);
    sd_buffer_append(out, "\n", 1);
  }
}

void sd_status_draw(sd_status_display *display, const sd_strings *news, const sd_strings *status) {
  size_t columns = terminal_columns();
  SD_AUTO_BUFFER text = {0};
  if (display->lines_drawn) sd_buffer_printf(&text, "\x1b[%dA\x1b[J", display->lines_drawn);
  append_lines(&text, news, 0);
  append_lines(&text, status, columns);
  display->lines_drawn = columns ? (int)status->count : 0;
  sd_log(sd_buffer_text(&text));
}

static void draw(sd_status_display *display, sd_campaign *campaign, bool with_status) {
  SD_AUTO_STRINGS news = {0};
  SD_AUTO_STRINGS status = {0};
  pthread_mutex_lock(&campaign->lock);
  news = campaign->news;
  campaign->news = (sd_strings){0};
  if (with_status) describe(campaign, &status);
  pthread_mutex_unlock(&campaign->lock);
  sd_status_draw(display, &news, &status);
}

bool sd_status_is_due(sd_status_display *display, double seconds) {
  bool is_terminal = terminal_columns() > 0;
  double log_interval_s = fmax(log_interval_s_min, seconds / log_lines_wanted);
  if (!display->next_draw.ns) display->next_draw = sd_deadline_in(is_terminal ? 0 : 2);
  bool is_due = sd_deadline_passed(display->next_draw);
  if (is_due) display->next_draw = sd_deadline_in(is_terminal ? redraw_interval_s : log_interval_s);
  return is_due;
}

void sd_status_show(sd_status_display *display, sd_campaign *campaign) {
  bool is_due = sd_status_is_due(display, campaign->options->seconds);
  if (is_due || !terminal_columns()) draw(display, campaign, is_due);
}

void sd_status_clear(sd_status_display *display, sd_campaign *campaign) {
  draw(display, campaign, false);
}
