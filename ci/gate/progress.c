#include "ci/gate/progress.h"

#include "base/ci_log.h"
#include "report/screen.h"
#include "report/wrap.h"

enum { SILENCE_MAX_S = 60, STATE_WIDTH = 13 };

// Starts a line with "[2/5] STATE". On a terminal it replaces the line that is redrawn.
static void put_line(sd_progress *progress, sd_tone tone, const char *state, const char *text,
                     bool stays) {
  size_t ended = 0;
  SD_EACH(run, progress->runs) ended += run->report != NULL;
  SD_AUTO_BUFFER line = {0};
  sd_screen screen = sd_screen_for(stderr, &line);
  int digits = snprintf(NULL, 0, "%zu", progress->runs->count);
  sd_buffer_printf(&line, "[%*zu/%zu] ", digits, ended, progress->runs->count);
  SD_AUTO_FREE char *fitted = sd_shorten(text, screen.width - line.size - STATE_WIDTH - 1);
  sd_screen_put(&screen, sd_tone_style(tone), state);
  SD_AUTO_FREE char *whole =
      sd_format("%s%s%*s%s%s", sd_is_live_terminal(stderr) ? "\r\033[K" : "", sd_buffer_text(&line),
                STATE_WIDTH - (int)strlen(state), "", fitted, stays ? "\n" : "");
  sd_log(whole);
  progress->last_line_ns = sd_now_ns();
}

void sd_progress_started(sd_progress *progress, const sd_check_run *run) {
  if (!sd_is_live_terminal(stderr))
    put_line(progress, SD_TONE_PLAIN, "started", run->check->name, true);
}

void sd_progress_ended(sd_progress *progress, const sd_check_run *run) {
  sd_verdict verdict = sd_report_verdict(run->report);
  SD_AUTO_FREE char *time = sd_describe_seconds(run->report->seconds);
  SD_AUTO_FREE char *text = sd_format("%s (%s)", run->check->name, time);
  put_line(progress, sd_verdict_tone(verdict), sd_verdict_name(verdict), text, true);
}

void sd_progress_waiting(sd_progress *progress) {
  bool live = sd_is_live_terminal(stderr);
  if (!live && sd_seconds_since(progress->last_line_ns) < SILENCE_MAX_S) return;
  SD_AUTO_BUFFER text = {0};
  SD_EACH(run, progress->runs) {
    if (!run->subcommand) continue;
    SD_AUTO_FREE char *time = sd_describe_seconds(sd_seconds_since(run->start_ns));
    sd_buffer_printf(&text, "%s%s (%s)", text.size ? ", " : "", run->check->name, time);
  }
  put_line(progress, SD_TONE_PLAIN, "running", sd_buffer_text(&text), !live);
}
