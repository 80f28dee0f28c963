// Watching a tree that we did not start and never end.
#include <errno.h>
#include <poll.h>

#include "leak/census/hold.h"
#include "leak/conclude.h"
#include "leak/leak.h"
#include "leak/monitor/sampler.h"
#include "process/interrupt.h"
#include "watch/marks.h"

static bool still_runs(const sd_proc_stat *first) {
  sd_proc_stat now;
  return sd_proc_read_stat(first->pid, &now) && now.start_ticks == first->start_ticks &&
         (now.state != 'Z' || now.thread_count > 1);
}

static void follow(sd_sampler *sampler, const sd_proc_stat *root, const regex_t *pattern,
                   sd_deadline end) {
  sd_mark_reader lines = {0};
  struct pollfd events[] = {{pattern ? STDIN_FILENO : -1, POLLIN}, {sd_interrupt_fd(), POLLIN}};
  while (still_runs(root) && !sd_interrupted() && !sd_deadline_passed(end)) {
    int wait_ms = sd_deadline_poll_ms(sd_deadline_min(end, sd_sampler_tick(sampler, true)));
    if (poll(events, SD_COUNT(events), wait_ms) <= 0 || !events[0].revents) continue;
    uint8_t text[65536];
    ssize_t size = read(STDIN_FILENO, text, sizeof text);
    if (size > 0)
      sd_sampler_add_marks(sampler, sd_count_marks(&lines, pattern, (sd_bytes){text, (size_t)size}),
                           still_runs(root));
    else if (size == 0 || (errno != EINTR && errno != EAGAIN)) events[0].fd = -1;
  }
}

sd_status sd_leak_watch_pid(pid_t pid, const sd_leak_options *options, sd_report *report,
                            sd_error *err) {
  sd_proc_stat root;
  if (!sd_proc_read_stat(pid, &root) || !still_runs(&root))
    return sd_fail(err, SD_NOT_FOUND, "there is no running process %d\n  Check the number with ps",
                   pid);
  SD_CLEANUP(sd_sampler_close) sd_sampler sampler = {0};
  SD_TRY(sd_sampler_open(&sampler, false, err));
  if (options->accepts_uncounted_cuda) sd_census_accept_uncounted_cuda(sampler.census);
  regex_t pattern;
  if (options->mark) SD_TRY(sd_compile_mark(options->mark, &pattern, err));
  sd_interrupt_catch();
  sd_census_watch(sampler.census, pid);
  follow(&sampler, &root, options->mark ? &pattern : NULL, sd_deadline_in(options->duration_s));
  if (options->mark) regfree(&pattern);
  if (sampler.trials) sd_census_end_marks(sampler.census, sampler.trials);
  else if (options->mark)
    sd_strings_add(&report->notes, "with --pid the marks are read from our standard input; none "
                                   "came, so growth is given for each second");
  sd_leak_conclude(sampler.census, &options->rules, options->history_path, report);
  return SD_OK;
}
