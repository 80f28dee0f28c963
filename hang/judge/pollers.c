// A thread that keeps trying a file: who is in its way, or who left the file there.
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

static const sd_hang_edge *holder_in_the_way(const sd_hang_node *poller) {
  SD_EACH(edge, &poller->edges) {
    if (edge->kind == SD_EDGE_FILE_LOCK) return edge;
  }
  return NULL;
}

// A background thread that looks at a file now and then may well go on doing so for ever.
static bool waits_for_file(const sd_visit *visit) {
  switch (visit->node->thread->retry.kind) {
  case SD_RETRY_LOCK:
  case SD_RETRY_CREATE: return true;
  case SD_RETRY_PRESENT:
  case SD_RETRY_ABSENT:
    return visit->direct || visit->node == visit->node->leader ||
           sd_library_frame(visit->node->thread, SD_IN_POOL_TASK);
  default: return false;
  }
}

bool sd_find_stale_marker(const sd_hang_judge *judge, const sd_search *below) {
  const sd_hang_process *root = sd_find_process(judge->snapshot, judge->snapshot->root);
  SD_EACH(visit, &below->visits) {
    const sd_retry *retry = &visit->node->thread->retry;
    bool finds_marker = retry->kind == SD_RETRY_CREATE || retry->kind == SD_RETRY_PRESENT;
    if (!finds_marker || !waits_for_file(visit) || holder_in_the_way(visit->node)) continue;
    sd_bearing maker = sd_death_behind_file(judge, retry->object, retry->file_age_s);
    bool is_from_earlier_run =
        retry->kind == SD_RETRY_CREATE && root && sd_is_older(retry->file_age_s, root);
    if (!maker.death && !is_from_earlier_run) continue;
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_STALE_MARKER, visit->node);
    sd_set_death(cause, maker);
    cause->is_seen = maker.held_it;
    return true;
  }
  return false;
}

void sd_add_poller(const sd_hang_judge *judge, const sd_hang_node *poller) {
  const sd_hang_edge *edge = holder_in_the_way(poller);
  if (edge)
    sd_add_holder_cause(judge, SD_PATTERN_POLLER, (sd_hang_link){poller, edge})->is_seen = true;
  else sd_add_lone_cause(judge, SD_PATTERN_POLLER, poller);
}

bool sd_find_poller(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    if (!waits_for_file(visit)) continue;
    // A holder that is stuck itself is further down, and the cause is there.
    const sd_hang_edge *edge = holder_in_the_way(visit->node);
    const sd_thread *holder = edge ? edge->to->leader->thread : NULL;
    if (holder && visit->direct && holder->activity == SD_BLOCKED && !holder->wait.timed &&
        holder->wait.kind != SD_WAIT_SIGNAL && !(edge->to->wakes & SD_WAKE_SLEEP) &&
        !sd_may_be_idle(edge->to))
      continue;
    sd_add_poller(judge, visit->node);
    return true;
  }
  return false;
}
