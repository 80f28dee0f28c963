// The order in which the rules are tried, and what every cause has in common.
#include "hang/judge/diagnosis.h"

#include <math.h>

#include "hang/judge/rules.h"

// For a wake-up that is on its way through the kernel, with a wide margin before a job is ended.
static const double MARGIN_S = 0.03, MARGIN_TO_END_S = 0.3;

const char *sd_hang_kind_name(sd_hang_kind kind) {
  static const char *const names[] = {"stopped-peer",      "orphaned-lock", "lock-cycle",
                                      "fork-lost-threads", "held-open",     "no-waker",
                                      "ipc-cycle",         "spin",          "timeout"};
  return names[kind];
}

sd_diagnosis sd_diagnosis_begin(const sd_snapshot *snapshot, double stall_s) {
  return (sd_diagnosis){.graph = sd_graph_build(snapshot, stall_s)};
}

static void clear_causes(sd_diagnosis *diagnosis) {
  SD_EACH(cause, &diagnosis->causes) {
    free(cause->lead_in.items);
    free(cause->chain.items);
    free(cause->bystanders.items);
  }
  diagnosis->causes.count = 0;
}

void sd_diagnosis_free(sd_diagnosis *diagnosis) {
  clear_causes(diagnosis);
  free(diagnosis->causes.items);
  sd_graph_free(&diagnosis->graph);
}

// Tries a rule on the first thread of each process that is stuck, from the command down.
static bool try_victims(const sd_hang_judge *judge,
                        bool (*rule)(const sd_hang_judge *, const sd_hang_node *)) {
  const sd_hang_node *root = sd_graph_process(judge->graph, judge->snapshot->root);
  if (root && sd_is_stuck(judge, root->leader) && rule(judge, root->leader)) return true;
  SD_EACH_PROCESS(home, judge->graph) {
    if (home == root || home->process->outside || !sd_is_stuck(judge, home->leader)) continue;
    if (sd_may_be_idle(home->leader) && !sd_is_awaited(judge, home)) continue;
    // An orphan that nobody waits for does not hold the job up.
    if (home->process->adopted && judge->assumption != SD_ASSUME_TIME_IS_UP) continue;
    if (rule(judge, home->leader)) return true;
  }
  return false;
}

static bool find_causes(const sd_hang_judge *judge) {
  return sd_find_lock_causes(judge) || try_victims(judge, sd_find_stopped_peer) ||
         sd_find_lost_threads(judge) || sd_find_held_turn(judge) ||
         try_victims(judge, sd_find_held_end) || try_victims(judge, sd_find_full_ring) ||
         try_victims(judge, sd_find_dead_end) || try_victims(judge, sd_find_open_request);
}

// Threads may have filled each other's buffers while the first one only logs, or waits for clients.
static bool find_ring_of_writers(const sd_hang_judge *judge) {
  for (size_t i = 0; i < judge->graph->thread_count; i++) {
    const sd_hang_node *node = &judge->graph->nodes[i];
    if (sd_is_stuck(judge, node) && sd_blocked_write(node) && sd_find_full_ring(judge, node))
      return true;
  }
  return false;
}

// When time is up, some causes are worth naming although a sleeper could yet end the wait.
static bool find_causes_past_sleepers(const sd_hang_judge *last_word) {
  sd_hang_judge judge = *last_word;
  judge.set_aside |= SD_WAKE_SLEEP;
  if (sd_find_lost_threads(&judge) || sd_find_held_turn(&judge) ||
      try_victims(&judge, sd_find_held_end))
    return true;
  // Anyone at all could continue a stopped process.
  judge.set_aside |= SD_WAKE_WORK | SD_WAKE_OUTSIDE;
  return try_victims(&judge, sd_find_stopped_peer);
}

// Serving a ping is no progress, as long as the server goes back to the same wait.
static double quiet_for(const sd_hang_node *node) {
  return node->listens ? node->thread->same_s : node->thread->still_s;
}

static bool can_act_without(const sd_hang_node *node, const sd_hang_node *descendant) {
  if (node->own_wakes & ~(unsigned)SD_WAKE_UNASKED) return true;
  SD_EACH(edge, &node->edges) {
    if (edge->to->home && edge->to->home != descendant && edge->to->home != node->home &&
        edge->to->wakes & ~(unsigned)SD_WAKE_UNASKED)
      return true;
  }
  return false;
}

// Since it last did anything but poll; 0 while it waits for something that is under way.
static double idle_for(const sd_hang_node *node) {
  // Any other thread may sleep or read for ever, without the job getting anywhere.
  bool leads = node == node->leader;
  if (leads && node->own_wakes & SD_WAKE_SLEEP) return 0;
  if (node->thread->wait.timed) return node->thread->same_s;
  unsigned under_way = SD_WAKE_WORK | (leads ? SD_WAKE_SLEEP | SD_WAKE_OUTSIDE : 0);
  if (sd_waits_for(node->thread, SD_WAIT_CHILD)) under_way |= SD_WAKE_SLEEP | SD_WAKE_HEARTBEAT;
  return node->wakes & under_way ? 0 : node->thread->still_s;
}

// Tuners kill stuck candidates themselves, and leave spare workers stuck without noticing.
static void weigh_ancestors(const sd_hang_judge *judge, sd_cause *cause) {
  const sd_hang_node *home = cause->chain.items[0].node->home;
  bool dispensable = false;
  cause->supervised = home->process->has_timer || home->process->adopted;
  for (size_t step = 0; step < judge->snapshot->processes.count; step++) {
    const sd_hang_node *parent = sd_graph_process(judge->graph, home->process->parent);
    if (!parent) break;
    dispensable |= cause->kind >= SD_FORK_LOST_THREADS && !sd_is_awaited(judge, home);
    SD_EACH_THREAD(node, parent) {
      cause->supervised |= can_act_without(node, home);
      if (dispensable) cause->quiet_s = fmin(cause->quiet_s, idle_for(node));
    }
    home = parent;
  }
}

static void mark(const sd_hang_judge *judge, const sd_chain *chain, bool *listed) {
  SD_EACH(step, chain) listed[step->node - judge->graph->nodes] = true;
}

static void start_ring_at(sd_chain *ring, const sd_hang_node *node) {
  while (ring->items[0].node != node) {
    sd_hang_link first = ring->items[0];
    memmove(ring->items, ring->items + 1, (ring->count - 1) * sizeof first);
    ring->items[ring->count - 1] = first;
  }
}

static void trace_lead_in(const sd_hang_judge *judge, sd_cause *cause, const bool *in_chain) {
  const sd_hang_node *root = sd_graph_process(judge->graph, judge->snapshot->root);
  if (!root || (!cause->ring && in_chain[root->leader - judge->graph->nodes])) return;
  for (unsigned wide = 0; wide <= SD_SEARCH_WIDE; wide++) {
    SD_AUTO_SEARCH search = sd_search_from(judge, root->leader, wide | SD_SEARCH_UNSTUCK);
    SD_EACH(visit, &search.visits) {
      if (cause->ring ? !in_chain[visit->node - judge->graph->nodes]
                      : visit->node != cause->chain.items[0].node)
        continue;
      sd_search_trace(&search, visit, &cause->lead_in);
      if (cause->ring) start_ring_at(&cause->chain, visit->node);
      return;
    }
  }
}

static void list_bystanders(const sd_hang_judge *judge, sd_cause *cause) {
  SD_AUTO_FREE bool *listed = sd_alloc(judge->graph->node_count, sizeof *listed);
  mark(judge, &cause->chain, listed);
  trace_lead_in(judge, cause, listed);
  mark(judge, &cause->lead_in, listed);
  SD_AUTO_SEARCH search = sd_search_from(judge, cause->chain.items[0].node, SD_SEARCH_WIDE);
  SD_EACH(visit, &search.visits) {
    cause->quiet_s = fmin(cause->quiet_s, quiet_for(visit->node));
    if (!listed[visit->node - judge->graph->nodes]) SD_PUSH(&cause->bystanders)->node = visit->node;
    listed[visit->node - judge->graph->nodes] = true;
  }
  SD_EACH(step, &cause->chain) listed[step->node->home - judge->graph->nodes] = true;
  for (size_t i = 0; i < judge->graph->thread_count; i++) {
    const sd_hang_node *node = &judge->graph->nodes[i];
    bool beside =
        listed[node->home - judge->graph->nodes] || node->process->parent == cause->culprit->pid;
    // Whom a busy loop waits for does not show, and the other half of a livelock is not stuck.
    bool with_loop =
        cause->kind == SD_SPIN && (node->process == cause->culprit || node->thread->burning_s > 0);
    if (!listed[i] &&
        (cause->kind == SD_TIMED_OUT || with_loop || (beside && sd_is_stuck(judge, node))))
      SD_PUSH(&cause->bystanders)->node = node;
  }
}

static void complete(const sd_hang_judge *judge, sd_cause *cause) {
  unsigned hope = cause->chain.items[0].node->wakes;
  cause->certainty = hope ? SD_LIKELY : SD_PROVEN;
  if (judge->assumption != SD_ASSUME_NO_OUTSIDER) cause->certainty = SD_SUSPECTED;
  cause->quiet_s = INFINITY;
  SD_EACH(step, &cause->chain) cause->quiet_s = fmin(cause->quiet_s, quiet_for(step->node));
  list_bystanders(judge, cause);
  weigh_ancestors(judge, cause);
}

static unsigned set_aside_by(sd_assumption assumption) {
  unsigned hopes = SD_WAKE_UNASKED;
  if (assumption >= SD_ASSUME_NO_TIMEOUT) hopes |= SD_WAKE_TIMEOUT | SD_WAKE_PING;
  if (assumption >= SD_ASSUME_TIME_IS_UP) hopes |= SD_WAKE_HEARTBEAT | SD_WAKE_STRANGER;
  return hopes;
}

void sd_diagnose(sd_diagnosis *diagnosis, sd_assumption assumption) {
  const sd_graph *graph = &diagnosis->graph;
  sd_hang_judge judge = {diagnosis, graph, graph->snapshot, assumption, set_aside_by(assumption)};
  clear_causes(diagnosis);
  if (graph->thread_count == 0) return;
  if (!find_causes(&judge) && assumption == SD_ASSUME_TIME_IS_UP && !find_ring_of_writers(&judge) &&
      !find_causes_past_sleepers(&judge))
    sd_name_suspect(&judge);
  SD_EACH(cause, &diagnosis->causes) complete(&judge, cause);
}

double sd_cause_time_left(const sd_cause *cause, double stall_s, bool ends_job) {
  if (cause->certainty == SD_SUSPECTED) return INFINITY;
  bool at_once = cause->certainty == SD_PROVEN && !cause->supervised;
  double margin_s = ends_job ? MARGIN_TO_END_S : MARGIN_S;
  return (at_once ? margin_s : fmax(margin_s, stall_s)) - cause->quiet_s;
}
