// What every cause has: a kind, a way to it from the command, and those who are stuck with it.
#include <math.h>

#include "hang/judge/rules.h"

static const sd_hang_kind kinds[] = {
    [SD_PATTERN_STOPPED] = SD_STOPPED_PEER,
    [SD_PATTERN_LOCK_RING] = SD_LOCK_CYCLE,
    [SD_PATTERN_OWNER_GONE] = SD_ORPHANED_LOCK,
    [SD_PATTERN_INHERITED_LOCK] = SD_ORPHANED_LOCK,
    [SD_PATTERN_SHARED_LOCK_LEFT] = SD_ORPHANED_LOCK,
    [SD_PATTERN_STALE_MARKER] = SD_ORPHANED_LOCK,
    [SD_PATTERN_LOST_THREADS] = SD_FORK_LOST_THREADS,
    [SD_PATTERN_HELD_TURN] = SD_HELD_OPEN,
    [SD_PATTERN_HALF_MESSAGE] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_BY_ITSELF] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_BY_ORPHAN] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_BY_SERVER] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_WITH_BOTH_ENDS] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_BY_SIBLING] = SD_HELD_OPEN,
    [SD_PATTERN_KEPT_BY_STANDBY] = SD_HELD_OPEN,
    [SD_PATTERN_FULL_BUFFER] = SD_IPC_CYCLE,
    [SD_PATTERN_INPUT_LEFT_OPEN] = SD_IPC_CYCLE,
    [SD_PATTERN_READ_RING] = SD_IPC_CYCLE,
    [SD_PATTERN_PEERS_DISAGREE] = SD_IPC_CYCLE,
    [SD_PATTERN_DEAD_END] = SD_NO_WAKER,
    [SD_PATTERN_UNANSWERED] = SD_NO_WAKER,
    [SD_PATTERN_BUSY_LOOP] = SD_SPIN,
    [SD_PATTERN_POLLER] = SD_SPIN,
    [SD_PATTERN_DEVICE_WAIT] = SD_DEVICE_WAIT,
    [SD_PATTERN_CALLBACK_RING] = SD_LOCK_CYCLE,
    [SD_PATTERN_NONE] = SD_TIMED_OUT,
};

const char *sd_hang_kind_name(sd_hang_kind kind) {
  static const char *const names[] = {
      [SD_STOPPED_PEER] = "stopped-peer", [SD_ORPHANED_LOCK] = "orphaned-lock",
      [SD_LOCK_CYCLE] = "lock-cycle",     [SD_FORK_LOST_THREADS] = "fork-lost-threads",
      [SD_HELD_OPEN] = "held-open",       [SD_NO_WAKER] = "no-waker",
      [SD_IPC_CYCLE] = "ipc-cycle",       [SD_SPIN] = "spin",
      [SD_DEVICE_WAIT] = "device-wait",   [SD_TIMED_OUT] = "timeout"};
  return names[kind];
}

sd_cause *sd_add_cause(const sd_hang_judge *judge, sd_hang_pattern pattern, sd_hang_link key,
                       const sd_hang_process *culprit) {
  sd_cause *cause = SD_PUSH(&judge->diagnosis->causes);
  *cause = (sd_cause){pattern, kinds[pattern], .key = key, .culprit = culprit};
  return cause;
}

sd_cause *sd_add_lone_cause(const sd_hang_judge *judge, sd_hang_pattern pattern,
                            const sd_hang_node *node) {
  sd_cause *cause = sd_add_cause(judge, pattern, (sd_hang_link){node}, node->process);
  *SD_PUSH(&cause->chain) = cause->key;
  return cause;
}

sd_cause *sd_add_holder_cause(const sd_hang_judge *judge, sd_hang_pattern pattern,
                              sd_hang_link key) {
  const sd_hang_node *holder = key.edge->to->leader;
  sd_cause *cause = sd_add_cause(judge, pattern, key, holder->process);
  *SD_PUSH(&cause->chain) = key;
  if (holder != key.node) *SD_PUSH(&cause->chain) = (sd_hang_link){holder};
  return cause;
}

void sd_clear_causes(sd_diagnosis *diagnosis) {
  SD_EACH(cause, &diagnosis->causes) {
    free(cause->lead_in.items);
    free(cause->chain.items);
    free(cause->bystanders.items);
  }
  diagnosis->causes.count = 0;
}

// A server that answers a ping, or a poller that tries again, is back in the same wait.
static double quiet_for(const sd_hang_node *node) {
  const sd_thread *thread = node->thread;
  if (thread->device_role == SD_ROLE_DRIVER_IDLE && thread->wakeups &&
      (thread->wait.timed || thread->activity == SD_RUNNING))
    return INFINITY;
  bool comes_round = node->listens || (thread->wait.timed && thread->wakeups >= 2);
  return comes_round ? thread->same_s : thread->still_s;
}

static void mark(const sd_hang_judge *judge, const sd_chain *chain, bool *listed) {
  SD_EACH(link, chain) listed[link->node - judge->graph->nodes] = true;
}

static void start_ring_at(sd_chain *ring, const sd_hang_node *node) {
  size_t first = 0, size = sizeof *ring->items;
  while (ring->items[first].node != node) first++;
  SD_AUTO_FREE sd_hang_link *before = memcpy(sd_alloc(first + 1, size), ring->items, first * size);
  memmove(ring->items, ring->items + first, (ring->count - first) * size);
  memcpy(ring->items + ring->count - first, before, first * size);
}

static void trace_lead_in(const sd_hang_judge *judge, sd_cause *cause, const bool *in_chain) {
  const sd_hang_node *root = sd_graph_process(judge->graph, judge->snapshot->root);
  if (!root || (!cause->ring && in_chain[root->leader - judge->graph->nodes])) return;
  sd_chain starts = {&(sd_hang_link){root->leader}, 1};
  SD_AUTO_SEARCH search = sd_search_below(judge, &starts, SD_SEARCH_WIDE | SD_SEARCH_UNSTUCK);
  SD_EACH(visit, &search.visits) {
    if (cause->ring ? !in_chain[visit->node - judge->graph->nodes]
                    : visit->node != cause->chain.items[0].node)
      continue;
    sd_search_trace(&search, visit, &cause->lead_in);
    if (cause->ring) start_ring_at(&cause->chain, visit->node);
    return;
  }
}

static bool stands_by(const sd_hang_judge *judge, const sd_cause *cause, const sd_hang_node *node,
                      bool in_process_of_chain) {
  if (cause->kind == SD_TIMED_OUT) return true;
  // Whom a busy loop waits for does not show, and the other half of a livelock is not stuck.
  if (cause->kind == SD_SPIN && (node->process == cause->culprit || node->thread->burning_s > 0))
    return true;
  return (in_process_of_chain || node->process->parent == cause->culprit->pid) &&
         sd_is_stuck(judge, node);
}

void sd_surround_cause(const sd_hang_judge *judge, sd_cause *cause) {
  const sd_hang_node *nodes = judge->graph->nodes;
  SD_AUTO_FREE bool *listed = sd_alloc(judge->graph->node_count, sizeof *listed);
  mark(judge, &cause->chain, listed);
  trace_lead_in(judge, cause, listed);
  mark(judge, &cause->lead_in, listed);
  cause->quiet_s = INFINITY;
  SD_EACH(link, &cause->chain) {
    cause->quiet_s = fmin(cause->quiet_s, quiet_for(link->node));
    listed[link->node->home - nodes] = true;
  }
  SD_AUTO_SEARCH search = sd_search_from(judge, cause->chain.items[0].node, SD_SEARCH_WIDE);
  SD_EACH(visit, &search.visits) {
    // Timers that were set aside say nothing about progress.
    if (!(visit->node->own_wakes & judge->set_aside & SD_WAKE_HEARTBEAT))
      cause->quiet_s = fmin(cause->quiet_s, quiet_for(visit->node));
    if (!listed[visit->node - nodes]) SD_PUSH(&cause->bystanders)->node = visit->node;
    listed[visit->node - nodes] = true;
  }
  SD_ALL_THREADS(node, judge->graph) {
    if (!listed[node - nodes] && stands_by(judge, cause, node, listed[node->home - nodes]))
      SD_PUSH(&cause->bystanders)->node = node;
  }
}
