// When a stuck part may end the job. Tuners time out stuck candidates themselves, and leave spare
// workers stuck without noticing.
#include <math.h>

#include "hang/judge/rules.h"

// For a wake-up that is on its way through the kernel, with a wide margin before a job is ended.
static const double MARGIN_S = 0.03, MARGIN_TO_END_S = 0.15;

// The wake sources that reach a thread of an ancestor from processes other than `descendant`.
static unsigned wakes_from_others(const sd_hang_node *node, const sd_hang_node *descendant,
                                  bool signals_too) {
  unsigned wakes = 0;
  SD_EACH(edge, &node->edges) {
    const sd_hang_node *home = edge->to->home;
    if (home && home != descendant && home != node->home &&
        (signals_too || edge->kind != SD_EDGE_SIGNAL))
      wakes |= edge->to->wakes;
  }
  return wakes;
}

static bool can_act_without(const sd_hang_node *node, const sd_hang_node *descendant) {
  return (node->own_wakes | wakes_from_others(node, descendant, true)) & ~(unsigned)SD_WAKE_UNASKED;
}

// One timed wait is a deadline; a wait that keeps coming round is polling.
static bool awaits_deadline(const sd_hang_node *node, const sd_hang_node *descendant,
                            double quiet_s) {
  const sd_thread *thread = node->thread;
  if (node->process->doomed) return true;
  if (thread->activity != SD_BLOCKED) return false;
  bool has_timerfd = node->own_wakes & SD_WAKE_TIMERS && !node->process->has_timer;
  bool has_slept_throughout = thread->still_s >= 0.9 * quiet_s;
  if ((thread->wait.timed || has_timerfd) && (thread->wakeups < 2 || has_slept_throughout))
    return true;
  return wakes_from_others(node, descendant, false) & SD_WAKE_SLEEP ||
         (sd_waits_for(thread, SD_WAIT_CHILD) && !node->process->has_timer &&
          wakes_from_others(node, descendant, false) & SD_WAKE_TIMEOUT);
}

static bool waits_for(const sd_hang_node *node, const sd_hang_node *home) {
  SD_EACH(edge, &node->edges) {
    if (edge->kind != SD_EDGE_SIGNAL && edge->to == home) return true;
  }
  return false;
}

// Since it last did anything but poll; 0 while it waits for something that is under way.
static double idle_for(const sd_hang_node *node, const sd_hang_node *descendant) {
  // Any other thread may sleep or read for ever, without the job getting anywhere.
  bool leads = node == node->leader;
  if (leads && node->own_wakes & SD_WAKE_SLEEP) return 0;
  if (node->thread->wait.timed) return node->thread->same_s;
  unsigned under_way = SD_WAKE_WORK | (leads ? SD_WAKE_SLEEP | SD_WAKE_OUTSIDE : 0);
  if (sd_waits_for(node->thread, SD_WAIT_CHILD)) under_way |= SD_WAKE_SLEEP | SD_WAKE_HEARTBEAT;
  // A wrapper that waits for the descendant adds nothing to what that one's own threads show.
  unsigned wakes = waits_for(node, descendant)
                       ? node->own_wakes | wakes_from_others(node, descendant, false)
                       : node->wakes;
  return wakes & under_way ? 0 : node->thread->still_s;
}

// A spare worker may be parked on purpose, but nobody means to deadlock on locks.
static bool may_be_deliberate(sd_hang_kind kind) {
  return kind != SD_LOCK_CYCLE && kind != SD_ORPHANED_LOCK && kind != SD_STOPPED_PEER;
}

void sd_find_supervisor(const sd_hang_judge *judge, sd_cause *cause) {
  const sd_hang_node *home = cause->chain.items[0].node->home;
  const double quiet_s = cause->quiet_s;
  // Bounded, since a saved snapshot's parents may form a ring.
  for (size_t step = 0; step < judge->snapshot->processes.count; step++) {
    const sd_hang_node *parent = sd_graph_process(judge->graph, home->process->parent);
    if (!parent) break;
    cause->is_dispensable |= may_be_deliberate(cause->kind) && !home->is_awaited;
    SD_EACH_THREAD(node, parent) {
      if (cause->is_dispensable) cause->quiet_s = fmin(cause->quiet_s, idle_for(node, home));
      if (cause->has_deadline || !can_act_without(node, home)) continue;
      cause->has_deadline = awaits_deadline(node, home, quiet_s);
      if (cause->has_deadline || !cause->supervisor) cause->supervisor = node;
    }
    home = parent;
  }
  // No wait leads here from an ancestor that polls, but its line is the one that the user knows.
  if (cause->supervisor && cause->lead_in.count == 0)
    SD_PUSH(&cause->bystanders)->node = cause->supervisor->leader;
}

static bool has_ticking_thread(const sd_hang_node *home) {
  SD_EACH_THREAD(node, home) {
    if (node->own_wakes & SD_WAKE_TIMERS) return true;
  }
  return false;
}

bool sd_only_ancestors_tick(const sd_hang_judge *judge, const sd_cause *cause) {
  const sd_hang_node *top = cause->chain.items[0].node;
  SD_EACH(link, &cause->chain) {
    if (has_ticking_thread(link->node->home)) return false;
  }
  SD_AUTO_SEARCH search = sd_search_from(judge, top, SD_SEARCH_WIDE | SD_SEARCH_PAST_SERVERS);
  SD_EACH(visit, &search.visits) {
    if (visit->node->own_wakes & SD_WAKE_TIMERS &&
        !sd_is_ancestor(judge->snapshot, visit->node->process, top->process))
      return false;
  }
  return judge->diagnosis->search_budget > 0;
}

double sd_cause_time_left(const sd_cause *cause, const sd_patience *patience) {
  if (cause->certainty == SD_SUSPECTED || (cause->has_deadline && patience->ends_job))
    return INFINITY;
  double needed_s = patience->ends_job ? MARGIN_TO_END_S : MARGIN_S;
  // Whoever started an orphan may yet come back to end it.
  if (cause->certainty == SD_LIKELY || cause->chain.items[0].node->process->adopted)
    needed_s = fmax(needed_s, patience->stall_s);
  if (cause->supervisor)
    needed_s = fmax(needed_s, patience->ends_job ? patience->grace_s : patience->stall_s);
  return needed_s - cause->quiet_s;
}
