// Processes that wait for each other through pipes, sockets and wait().
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

static sd_cause *add_ring(const sd_hang_judge *judge, sd_hang_pattern pattern,
                          const sd_hang_node *node, unsigned flags) {
  SD_AUTO_SEARCH search = sd_search_from(judge, node, flags);
  if (!search.back.node) return NULL;
  sd_cause *cause = sd_add_cause(judge, pattern, (sd_hang_link){node}, node->process);
  cause->ring = true;
  sd_search_trace(&search, &search.back, &cause->chain);
  cause->key = cause->chain.items[0];
  cause->is_seen = true;
  SD_EACH(link, &cause->chain) {
    const sd_wait *wait = &link->node->thread->wait;
    // A join only passes the wait on.
    if (cause->key.node->thread->wait.kind == SD_WAIT_JOIN) cause->key = *link;
    bool on_lock = sd_is_lock_wait(wait->kind) && wait->kind != SD_WAIT_JOIN;
    if (!on_lock && !sd_wanted_file_lock(link->node->thread)) continue;
    cause->kind = SD_LOCK_CYCLE;
    if (pattern != SD_PATTERN_FULL_BUFFER) cause->key = *link;
  }
  return cause;
}

// What the writer has written lies unread, and whoever could read it is waiting for the writer.
bool sd_find_full_buffer(const sd_hang_judge *judge, const sd_search *below) {
  static const unsigned widths[] = {0, SD_SEARCH_ALL_THREADS, SD_SEARCH_WIDE};
  for (size_t i = 0; i < SD_COUNT(widths); i++) {
    SD_EACH(visit, &below->visits) {
      const sd_hang_node *writer = visit->node;
      if (!sd_blocked_write(writer) || writer->thread->still_s < judge->still_min_s) continue;
      // The wider a ring is drawn, the less it says while others could still move.
      if (widths[i] && (sd_may_be_idle(writer) || writer->wakes & (SD_WAKE_WORK | SD_WAKE_SLEEP)))
        continue;
      sd_cause *cause = add_ring(judge, SD_PATTERN_FULL_BUFFER, writer, widths[i]);
      if (!cause) continue;
      // Whoever should be reading is the one to look at.
      if (cause->key.edge) cause->culprit = cause->key.edge->to->process;
      return true;
    }
  }
  return false;
}

// A process reads what only the one who waits for its exit could write.
static void look_for_open_input(sd_cause *cause) {
  SD_EACH(link, &cause->chain) {
    const sd_hang_node *waiter = link->node->home->exit_waiter;
    const sd_hang_edge *edge = link->edge;
    if (!waiter || !edge || edge->kind != SD_EDGE_CHANNEL || edge->to != waiter->home ||
        !edge->awaited || cause->kind != SD_IPC_CYCLE)
      continue;
    cause->pattern = SD_PATTERN_INPUT_LEFT_OPEN;
    cause->key = *link;
    cause->culprit = waiter->process;
    return;
  }
  cause->is_seen = cause->kind == SD_LOCK_CYCLE;
}

// A thread that sees one child out, or runs a task of a thread pool, is not idle: whoever waits on
// a condition beside it is waiting for its result.
bool sd_find_ring_of_task(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *node = visit->node;
    const sd_thread *thread = node->thread;
    bool has_task =
        (sd_waits_for(thread, SD_WAIT_CHILD) && thread->wait.target) ||
        (sd_waits_for(thread, SD_WAIT_DESCRIPTORS) && sd_library_frame(thread, SD_IN_POOL_TASK));
    if (!has_task || node == node->leader || sd_may_be_idle(node)) continue;
    // The ring must not hide a dead end in the other process.
    SD_AUTO_SEARCH onward = sd_search_from(judge, node, 0);
    if (onward.visits.items[onward.visits.count - 1].node->home != node->home) continue;
    sd_cause *cause = add_ring(judge, SD_PATTERN_READ_RING, node, SD_SEARCH_WIDE);
    if (!cause) continue;
    look_for_open_input(cause);
    return true;
  }
  return false;
}

bool sd_find_read_ring(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    if (!visit->direct || sd_may_be_idle(visit->node)) continue;
    sd_cause *cause = add_ring(judge, SD_PATTERN_READ_RING, visit->node, 0);
    if (!cause) continue;
    look_for_open_input(cause);
    return true;
  }
  return false;
}

static bool is_alike(const sd_hang_process *a, const sd_hang_process *b) {
  return a != b && a->parent == b->parent && strcmp(a->name, b->name) == 0;
}

// A like process that is connected to this one, and waits in another call of the same library.
static const sd_hang_node *dissenter(const sd_hang_judge *judge, const sd_hang_node *rank) {
  SD_EACH_THREAD(node, rank->home) {
    SD_EACH(edge, &node->edges) {
      if (edge->kind != SD_EDGE_CHANNEL || !edge->held || edge->held->kind != SD_FD_SOCKET ||
          !is_alike(rank->process, edge->to->process))
        continue;
      const sd_hang_node *peer = edge->to->leader;
      if (sd_waiter_on(judge->graph, edge->to, edge->held->object) && sd_is_stuck(judge, peer) &&
          sd_waits_on_private_futex(peer) && !sd_same_place(rank->thread, peer->thread) &&
          sd_share_library(rank->thread, peer->thread))
        return peer;
    }
  }
  return NULL;
}

static size_t count_in_same_place(const sd_graph *graph, const sd_hang_node *rank) {
  size_t count = 0;
  SD_EACH_PROCESS(home, graph)
    count +=
        is_alike(rank->process, home->process) && sd_same_place(rank->thread, home->leader->thread);
  return count;
}

bool sd_find_disagreeing_peers(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *rank = visit->node;
    // Ranks listen for each other, and so may servers that merely have nothing to do.
    bool may_end_job = !(judge->set_aside & SD_WAKE_HEARTBEAT);
    if (rank != rank->leader || !sd_waits_on_private_futex(rank) ||
        !sd_stack_user_frame(&rank->thread->stack) || (may_end_job && sd_may_be_idle(rank)))
      continue;
    const sd_hang_node *peer = dissenter(judge, rank);
    if (!peer) continue;
    bool is_odd = count_in_same_place(judge->graph, rank) < count_in_same_place(judge->graph, peer);
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_PEERS_DISAGREE, rank);
    *SD_PUSH(&cause->chain) = (sd_hang_link){peer};
    cause->culprit = is_odd ? rank->process : peer->process;
    cause->ring = cause->is_seen = true;
    return true;
  }
  return false;
}
