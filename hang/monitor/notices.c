#include "hang/monitor/notices.h"

#include <math.h>

#include "hang/explain/explain.h"
#include "report/terminal.h"

enum { NOTICES_MAX = 8, LINKS_SHOWN = 4 };
static const double INSPECTION_GAP_MAX_S = 300;

void sd_notices_free(sd_notices *notices) { free(notices->said.items); }

static void say_once(sd_notices *notices, const sd_finding *finding, const char *outlook) {
  SD_EACH(said, &notices->said) {
    if (*said == finding->fingerprint) return;
  }
  if (notices->said.count == NOTICES_MAX) return;
  *SD_PUSH(&notices->said) = finding->fingerprint;
  sd_finding brief = *finding; // borrows everything
  brief.stacks.count = 0;
  brief.seen = brief.inferred = (sd_strings){0};
  if (brief.chain.count > LINKS_SHOWN) {
    brief.chain.items += brief.chain.count - LINKS_SHOWN;
    brief.chain.count = LINKS_SHOWN;
  }
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = sd_screen_for(stderr, &text);
  sd_render_finding(&screen, &brief);
  sd_buffer_printf(&text, "shakedown: %s\n", outlook);
  sd_watch_say(notices->watch, sd_buffer_text(&text));
}

static void say_certain(sd_notices *notices, const sd_watcher *watcher) {
  SD_AUTO_FREE char *outlook =
      sd_format("the job goes on, since an ancestor may time this out. It is ended if it is still "
                "stuck %g s after any deadline (--grace)",
                watcher->options->grace_s);
  say_once(notices, watcher->new_episode, outlook);
}

// A timed wait that leads nowhere is just a way to sleep.
static const sd_cause *suspicion(const sd_watcher *watcher) {
  SD_EACH(cause, &watcher->diagnosis.causes) {
    bool only_sleeps = cause->pattern == SD_PATTERN_DEAD_END && !sd_died_badly(cause->death) &&
                       cause->key.node->thread->wait.timed;
    if (cause->quiet_s >= watcher->options->stall_s && !only_sleeps) return cause;
  }
  return NULL;
}

// Nothing is at work, and a thread has long been polling for something.
static bool has_idle_poller(const sd_watcher *watcher) {
  bool found = false;
  SD_ALL_THREADS(node, &watcher->diagnosis.graph) {
    if (node->own_wakes & SD_WAKE_WORK) return false;
    found |= sd_sleeps_in_loop(node->thread) && node->thread->same_s >= watcher->options->stall_s;
  }
  return found;
}

static void look_for_suspicion(sd_notices *notices, sd_watcher *watcher) {
  sd_diagnose(&watcher->diagnosis, SD_ASSUME_NO_TIMER);
  if (!suspicion(watcher) && !has_idle_poller(watcher)) return;
  // A job that only looks stuck is inspected ever more seldom.
  notices->inspection_gap_s =
      fmin(fmax(2 * notices->inspection_gap_s, watcher->options->stall_s), INSPECTION_GAP_MAX_S);
  sd_watcher_inspect(watcher, SD_ASSUME_NO_TIMER);
  notices->next_inspection_s = watcher->snapshot->watched_s + notices->inspection_gap_s;
  const sd_cause *cause = suspicion(watcher);
  if (!cause) return;
  SD_AUTO(sd_finding) *finding = sd_explain_cause(&watcher->diagnosis, cause, SD_LEVEL_WARNING);
  say_once(notices, finding, "the job goes on, since only --timeout ends a suspected hang");
}

void sd_notices_update(sd_notices *notices, sd_watcher *watcher) {
  if (watcher->new_episode && watcher->new_episode->certainty != SD_SUSPECTED)
    say_certain(notices, watcher);
  double now_s = watcher->snapshot->watched_s, stall_s = watcher->options->stall_s;
  if (watcher->diagnosis.causes.count || now_s < stall_s || notices->said.count == NOTICES_MAX ||
      now_s < fmax(notices->next_check_s, notices->next_inspection_s))
    return;
  notices->next_check_s = now_s + stall_s / 4;
  look_for_suspicion(notices, watcher);
}
