#include "hang/monitor/episodes.h"

#include "hang/explain/explain.h"

enum { TALLIES_MAX = 32, OPEN_MAX = 32 };

void sd_episodes_free(sd_episodes *episodes) {
  SD_EACH(tally, &episodes->tallies) sd_finding_free(tally->first);
  SD_EACH(episode, &episodes->open) sd_pids_free(&episode->stuck);
  free(episodes->tallies.items);
  free(episodes->open.items);
}

static void count_rescue(sd_episodes *episodes, sd_episode *episode) {
  episodes->tallies.items[episode->tally].rescues++;
  episodes->tallies.items[episode->tally].lost_s += episode->lasted_s;
  sd_pids_free(&episode->stuck);
}

static bool has_moved(const sd_episode *episode, const sd_snapshot *snapshot) {
  size_t unmoved = 0;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads)
      unmoved +=
          thread->still_s >= episode->lasted_s && sd_pids_contain(&episode->stuck, thread->tid);
  }
  return unmoved < episode->stuck.count;
}

void sd_episodes_update(sd_episodes *episodes, const sd_snapshot *snapshot) {
  const double rounding_s = 1e-6;
  size_t kept = 0;
  SD_EACH(episode, &episodes->open) {
    if (has_moved(episode, snapshot)) {
      count_rescue(episodes, episode);
      continue;
    }
    episode->lasted_s = snapshot->watched_s - episode->began_s - rounding_s;
    episodes->open.items[kept++] = *episode;
  }
  episodes->open.count = kept;
}

static bool has_untimed_thread(const sd_chain *chain) {
  SD_EACH(link, chain) {
    if (!link->node->thread->wait.timed || link->node->process->has_timer) return true;
  }
  return false;
}

static bool is_episode(const sd_cause *cause, double stall_s) {
  if (cause->quiet_s <= stall_s) return false;
  if (cause->certainty != SD_SUSPECTED) return cause->supervisor;
  // A timed wait with nobody who could end it sooner is just a way to sleep.
  bool with_others = cause->chain.count > 1 || cause->kind != SD_NO_WAKER ||
                     has_untimed_thread(&cause->chain) || has_untimed_thread(&cause->bystanders);
  SD_EACH(link, &cause->chain) {
    if (!link->node->listens && link->node->thread->still_s <= stall_s) return false;
  }
  return cause->chain.items[0].node->wakes & SD_WAKE_TIMEOUT && with_others;
}

static bool is_open(const sd_episodes *episodes, const sd_cause *cause) {
  SD_EACH(episode, &episodes->open) {
    if (episode->key == cause->key.node->thread->tid) return true;
    SD_EACH(link, &cause->chain) {
      if (sd_pids_contain(&episode->stuck, link->node->thread->tid)) return true;
    }
  }
  return false;
}

const sd_cause *sd_new_episode(const sd_episodes *episodes, const sd_diagnosis *diagnosis,
                               double stall_s) {
  if (episodes->open.count == OPEN_MAX || episodes->tallies.count == TALLIES_MAX) return NULL;
  SD_EACH(cause, &diagnosis->causes) {
    if (is_episode(cause, stall_s) && !is_open(episodes, cause)) return cause;
  }
  return NULL;
}

static bool are_of_one_sort(const sd_finding *a, const sd_finding *b) {
  if ((a->certainty == SD_SUSPECTED) != (b->certainty == SD_SUSPECTED)) return false;
  return a->certainty == SD_SUSPECTED ? strcmp(a->kind, b->kind) == 0
                                      : a->fingerprint == b->fingerprint;
}

const sd_finding *sd_episodes_open(sd_episodes *episodes, const sd_diagnosis *diagnosis,
                                   const sd_cause *cause) {
  SD_AUTO(sd_finding) *finding = sd_explain_cause(diagnosis, cause, SD_LEVEL_WARNING);
  sd_episode *episode = SD_PUSH(&episodes->open);
  *episode = (sd_episode){.key = cause->key.node->thread->tid,
                          .began_s = diagnosis->graph.snapshot->watched_s - cause->quiet_s,
                          .lasted_s = cause->quiet_s};
  SD_EACH(link, &cause->chain) {
    pid_t tid = link->node->thread->tid;
    if (!link->node->listens && !sd_pids_contain(&episode->stuck, tid))
      *SD_PUSH(&episode->stuck) = tid;
  }
  for (; episode->tally < episodes->tallies.count; episode->tally++)
    if (are_of_one_sort(episodes->tallies.items[episode->tally].first, finding)) return NULL;
  return SD_PUSH(&episodes->tallies)->first = SD_MOVE(finding);
}

static void make_stall(sd_finding *finding, const sd_episode_tally *tally) {
  finding->stall = (sd_stall_count){
      .cause = SD_MOVE(finding->kind), .count = tally->rescues, .lost_s = tally->lost_s};
  finding->kind = sd_copy_text("stall");
  sd_set_text(&finding->summary, "Stuck %d times until a timeout came, losing %.1f s. %s",
              tally->rescues, tally->lost_s, finding->summary);
  sd_fingerprint_add(finding, finding->kind);
  SD_EACH(former, &finding->former_fingerprints) *former += sd_former_text_term(finding->kind);
}

static void make_rescued(sd_finding *finding, const sd_episode_tally *tally) {
  SD_AUTO_FREE char *times = sd_format("%d times", tally->rescues);
  sd_set_text(&finding->summary, "%s That happened %s and the job went on, after %.1f s in all.",
              finding->summary, tally->rescues == 1 ? "once" : times, tally->lost_s);
}

void sd_episodes_report(sd_episodes *episodes, bool ended, sd_report *report) {
  if (ended) {
    SD_EACH(episode, &episodes->open) count_rescue(episodes, episode);
    episodes->open.count = 0;
  }
  SD_EACH(tally, &episodes->tallies) {
    if (!tally->first) continue;
    if (tally->first->certainty == SD_SUSPECTED) {
      if (tally->rescues >= 2) make_stall(sd_report_add(report, SD_MOVE(tally->first)), tally);
    } else if (tally->rescues && !sd_report_find(report, tally->first->fingerprint)) {
      make_rescued(sd_report_add(report, SD_MOVE(tally->first)), tally);
    }
  }
}
