#include "watch/status.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "report/wording.h"

static const double FIRST_S = 3, GAP_MIN_S = 27, GAP_MAX_S = 900;

sd_status_line sd_status_line_begin(void) {
  return (sd_status_line){sd_now_ns(), sd_deadline_in(isatty(STDERR_FILENO) ? FIRST_S : INFINITY)};
}

static bool is_in_background(void) {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

void sd_status_line_update(sd_status_line *line, sd_watch *watch, const sd_job *job,
                           const sd_runner *runners, size_t runner_count) {
  if (!sd_deadline_passed(line->due)) return;
  double seconds = sd_seconds_since(line->start_ns);
  line->due = sd_deadline_in(fmin(fmax(seconds, GAP_MIN_S), GAP_MAX_S));
  if (is_in_background()) return;

  SD_AUTO_BUFFER text = {0};
  sd_buffer_printf(&text, "shakedown: watching");
  const char *joint = "for";
  for (const sd_runner *runner = runners; runner < runners + runner_count; runner++) {
    if (runner->has_failed) continue;
    sd_buffer_printf(&text, " %s %s", joint, runner->monitor.ops->subject);
    joint = "and";
  }
  SD_AUTO_PIDS members = {0};
  sd_job_members(job, &members);
  SD_AUTO_FREE char *time = sd_describe_seconds(round(seconds));
  sd_buffer_printf(&text, "; %s, %zu process%s%s", time, members.count,
                   members.count == 1 ? "" : "es",
                   sd_job_has_exited(job) ? " that outlived the command" : "");
  uint64_t trials = sd_watch_trials(watch);
  if (trials) sd_buffer_printf(&text, ", %" PRIu64 " trial%s", trials, trials == 1 ? "" : "s");
  SD_AUTO_FREE char *phase = sd_watch_phase(watch);
  if (phase) sd_buffer_printf(&text, ", in phase ");
  if (phase) sd_append_printable(&text, sd_bytes_of(phase), false);
  sd_buffer_printf(&text, "\n");
  sd_watch_say(watch, sd_buffer_text(&text));
}
