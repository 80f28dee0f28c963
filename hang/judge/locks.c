// Rings of locks, and locks whose owner is gone.
#include "hang/judge/rules.h"

static bool waits_for_lock(const sd_hang_judge *judge, const sd_hang_node *node) {
  return node->thread->activity == SD_BLOCKED && sd_is_lock_wait(node->thread->wait.kind) &&
         sd_is_stuck(judge, node);
}

static bool waits_for_owner(const sd_hang_node *node, const sd_hang_node *owner) {
  SD_EACH(edge, &node->edges) {
    if (edge->kind == SD_EDGE_OWNER && edge->to == owner) return true;
  }
  return false;
}

// A read lock or a Python join names nobody. As nobody who could be meant can move, the guess is
// only about whom to show: one who needs a lock of the waiter's, else one stuck at another rwlock.
static const sd_hang_node *guess_owner(const sd_hang_judge *judge, const sd_hang_node *waiter,
                                       const sd_hang_node *home) {
  const sd_wait *wait = &waiter->thread->wait;
  const sd_hang_node *guess = NULL;
  SD_EACH_THREAD(node, home) {
    if (node == waiter || !waits_for_lock(judge, node)) continue;
    const sd_wait *other = &node->thread->wait;
    if (waits_for_owner(node, waiter) && other->kind != SD_WAIT_JOIN) return node;
    if (wait->kind == SD_WAIT_JOIN) continue;
    if (other->kind == SD_WAIT_RWLOCK || (!guess && waits_for_owner(node, waiter))) guess = node;
  }
  return guess;
}

typedef struct lock_link {
  const sd_hang_node *next;
  const sd_hang_edge *edge;
  size_t walk; // which walk came by, from 1
} lock_link;

// The far end of the line that waits for a parked thread, whose request would have closed the ring.
static const sd_hang_node *end_of_line(const sd_hang_judge *judge, const sd_hang_node *parked) {
  const sd_hang_node *end = parked;
  for (size_t step = 0; step < judge->graph->thread_count; step++) {
    const sd_hang_node *next = NULL;
    for (size_t i = 0; i < judge->graph->thread_count && !next; i++) {
      const sd_hang_node *node = &judge->graph->nodes[i];
      if (sd_waits_for(node->thread, SD_WAIT_MUTEX) && sd_is_stuck(judge, node) &&
          waits_for_owner(node, end))
        next = node;
    }
    if (!next) break;
    end = next;
  }
  return end == parked ? NULL : end;
}

static lock_link next_in_line(const sd_hang_judge *judge, const sd_hang_node *node) {
  if (sd_is_parked(&node->thread->wait)) return (lock_link){end_of_line(judge, node)};
  lock_link fallback = {0};
  SD_EACH(edge, &node->edges) {
    if (edge->kind == SD_EDGE_SIGNAL) continue;
    bool unnamed = edge->kind == SD_EDGE_ANY_OWNER;
    const sd_hang_node *next = unnamed ? guess_owner(judge, node, edge->to) : sd_partner(edge);
    if (next && waits_for_lock(judge, next)) return (lock_link){next, edge};
    bool upgrades = unnamed && node->thread->wait.kind != SD_WAIT_JOIN && !sd_may_be_idle(node) &&
                    node->process->lost.count == 0 && !node->thread->wait.memory;
    if (upgrades) fallback = (lock_link){node, edge};
  }
  return fallback;
}

static bool has_room(const sd_hang_judge *judge) {
  return judge->diagnosis->causes.count < SD_CAUSES_MAX;
}

static void add_ring(const sd_hang_judge *judge, const lock_link *links,
                     const sd_hang_node *first) {
  const sd_hang_node *nodes = judge->graph->nodes, *node = first;
  sd_cause *cause = sd_add_cause(judge, SD_LOCK_CYCLE,
                                 (sd_hang_link){first, links[first - nodes].edge}, first->process);
  cause->ring = true;
  do {
    *SD_PUSH(&cause->chain) = (sd_hang_link){node, links[node - nodes].edge};
    node = links[node - nodes].next;
  } while (node != first);
}

static void find_rings(const sd_hang_judge *judge) {
  const sd_graph *graph = judge->graph;
  SD_AUTO_FREE lock_link *links = sd_alloc(graph->node_count, sizeof *links);
  for (size_t i = 0; i < graph->thread_count; i++)
    if (waits_for_lock(judge, &graph->nodes[i])) links[i] = next_in_line(judge, &graph->nodes[i]);
  for (size_t i = 0; i < graph->thread_count && has_room(judge); i++) {
    const sd_hang_node *node = &graph->nodes[i];
    for (; node && !links[node - graph->nodes].walk; node = links[node - graph->nodes].next)
      links[node - graph->nodes].walk = i + 1;
    if (node && links[node - graph->nodes].walk == i + 1) add_ring(judge, links, node);
  }
}

static bool lost_its_owner(const sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  if (wait->kind == SD_WAIT_FILE_LOCK || wait->kind == SD_WAIT_JOIN) return false;
  if (wait->target_gone) return true;
  if (wait->memory) return false;
  if (!wait->target) return node->process->lost.count > 0;
  return !sd_find_thread(node->process, wait->target);
}

static bool already_named(const sd_hang_judge *judge, const sd_hang_node *node) {
  SD_EACH(cause, &judge->diagnosis->causes) {
    const sd_wait *named = &cause->key.node->thread->wait;
    if (cause->kind == SD_ORPHANED_LOCK && named->target == node->thread->wait.target) return true;
    SD_EACH(step, &cause->chain) {
      if (step->node == node) return true;
    }
  }
  return false;
}

static const sd_ended *death_of(const sd_hang_judge *judge, pid_t pid) {
  SD_EACH(death, &judge->snapshot->deaths) {
    if (pid && death->pid == pid) return death;
  }
  return NULL;
}

static bool has_left_lock_to(const sd_hang_node *waiter, const sd_hang_edge *edge) {
  const sd_file_lock *lock = edge->lock;
  // The kernel names no taker for an OFD lock.
  if (!lock->taker) return edge->to->process->adopted;
  if (lock->taker_gone) return true;
  // One that lives may have closed its own copy, and left an idle child with another.
  SD_EACH(other, &waiter->edges) {
    if (other->lock && other->to->process->pid == lock->taker) return false;
  }
  const sd_thread *heir = edge->to->leader->thread;
  return sd_waits_for(heir, SD_WAIT_SIGNAL) || sd_waits_for(heir, SD_WAIT_DESCRIPTORS);
}

// A file lock outlives its taker in a process that inherited the descriptor.
static void find_inherited_lock(const sd_hang_judge *judge, const sd_hang_node *node) {
  SD_EACH(edge, &node->edges) {
    if (!edge->lock || edge->to == node->home || !has_left_lock_to(node, edge)) continue;
    const sd_hang_process *holder = edge->to->process;
    sd_cause *cause = sd_add_cause(judge, SD_ORPHANED_LOCK, (sd_hang_link){node, edge}, holder);
    *SD_PUSH(&cause->chain) = cause->key;
    *SD_PUSH(&cause->chain) = (sd_hang_link){edge->to->leader};
    cause->death = death_of(judge, edge->lock->taker);
    return;
  }
}

bool sd_find_lock_causes(const sd_hang_judge *judge) {
  const sd_graph *graph = judge->graph;
  const sd_hang_node *end = graph->nodes + graph->thread_count;
  find_rings(judge);
  for (const sd_hang_node *node = graph->nodes; node < end && has_room(judge); node++) {
    if (waits_for_lock(judge, node) && lost_its_owner(node) && !already_named(judge, node))
      sd_add_lone_cause(judge, SD_ORPHANED_LOCK, node)->death =
          death_of(judge, node->thread->wait.target);
  }
  for (const sd_hang_node *node = graph->nodes; node < end && !judge->diagnosis->causes.count;
       node++)
    if (waits_for_lock(judge, node)) find_inherited_lock(judge, node);
  return judge->diagnosis->causes.count > 0;
}
