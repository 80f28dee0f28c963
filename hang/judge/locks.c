// Rings of locks, and locks whose owner is gone.
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

static bool waits_for_lock(const sd_hang_judge *judge, const sd_hang_node *node) {
  const sd_thread *thread = node->thread;
  bool is_blocked = thread->activity == SD_BLOCKED && sd_is_lock_wait(thread->wait.kind);
  return (is_blocked || sd_wanted_file_lock(thread)) && sd_is_stuck(judge, node);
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
    if (--judge->diagnosis->search_budget < 0) break;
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
    if (!next || (judge->diagnosis->search_budget -= (int64_t)judge->graph->thread_count) < 0)
      break;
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
    const sd_hang_node *next =
        unnamed ? guess_owner(judge, node, edge->to) : sd_partner(judge->graph, edge);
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

// A file lock belongs to a process, which may have other threads.
static bool names_its_owner(const sd_hang_node *node, const sd_hang_edge *edge) {
  if (!edge) return true;
  if (edge->kind == SD_EDGE_FILE_LOCK)
    return edge->to != node->home || node->process->threads.count == 1;
  return edge->kind == SD_EDGE_OWNER || node->thread->wait.kind == SD_WAIT_JOIN ||
         node->process->threads.count == 1;
}

static void add_ring(const sd_hang_judge *judge, const lock_link *links,
                     const sd_hang_node *first) {
  const sd_hang_node *nodes = judge->graph->nodes, *node = first;
  sd_cause *cause = sd_add_cause(judge, SD_PATTERN_LOCK_RING,
                                 (sd_hang_link){first, links[first - nodes].edge}, first->process);
  cause->ring = cause->is_seen = true;
  do {
    cause->is_seen &= names_its_owner(node, links[node - nodes].edge);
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
  if (sd_wanted_file_lock(node->thread) || wait->kind == SD_WAIT_JOIN) return false;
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
    sd_cause *cause =
        sd_add_holder_cause(judge, SD_PATTERN_INHERITED_LOCK, (sd_hang_link){node, edge});
    cause->death = death_of(judge, edge->lock->taker);
    cause->is_seen = cause->death_held_it = true;
    return;
  }
}

// A deadlock on locks counts wherever it is, whether or not the job is waiting for it yet.
bool sd_find_lock_causes(const sd_hang_judge *judge, const sd_search *below) {
  find_rings(judge);
  SD_ALL_THREADS(node, judge->graph) {
    if (!has_room(judge) || !waits_for_lock(judge, node) || !lost_its_owner(node) ||
        already_named(judge, node))
      continue;
    const sd_wait *wait = &node->thread->wait;
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_OWNER_GONE, node);
    cause->death = death_of(judge, wait->target);
    cause->is_seen = cause->death_held_it = wait->target || wait->target_gone;
  }
  SD_ALL_THREADS(node, judge->graph) {
    if (!judge->diagnosis->causes.count && waits_for_lock(judge, node))
      find_inherited_lock(judge, node);
  }
  return judge->diagnosis->causes.count > 0;
}

static bool takes_shared_lock(const sd_thread *thread) {
  return sd_waits_for(thread, SD_WAIT_SEMAPHORE) && thread->wait.memory &&
         sd_library_frame(thread, SD_IN_SHARED_LOCK);
}

// The function whose `with` statement or call takes the lock.
static const sd_frame *taker_of(const sd_thread *thread) {
  SD_EACH(frame, &thread->stack.frames) {
    if (frame->python && frame->function && frame->file &&
        strcmp(frame->function, "__enter__") != 0)
      return frame;
  }
  return NULL;
}

// Whether a live thread is further on in that function, and so may hold the lock. One whose stack
// is unknown may be.
static bool anyone_is_inside(const sd_hang_judge *judge, const sd_hang_node *waiter,
                             const sd_frame *taker) {
  SD_ALL_THREADS(node, judge->graph) {
    const sd_thread *thread = node->thread;
    bool shares = false;
    SD_EACH(memory, &node->process->memories)
      shares |= memory->object == waiter->thread->wait.memory;
    if (!shares || thread->wait.memory == waiter->thread->wait.memory) continue;
    if (!thread->stack.frames.count) return true;
    SD_EACH(frame, &thread->stack.frames) {
      if (frame->python && frame->function && frame->file &&
          strcmp(frame->function, taker->function) == 0 && strcmp(frame->file, taker->file) == 0)
        return true;
    }
  }
  return false;
}

// A lock between Python processes records no owner. If nobody alive is past it, the dead one was.
bool sd_find_shared_lock_left(const sd_hang_judge *judge, const sd_search *below) {
  uint64_t last_in_use = 0;
  SD_EACH(visit, &below->visits) {
    const sd_thread *thread = visit->node->thread;
    const sd_frame *taker = takes_shared_lock(thread) ? taker_of(thread) : NULL;
    if (!taker || thread->wait.memory == last_in_use ||
        (sd_may_be_idle(visit->node) && !judge->time_is_up))
      continue;
    last_in_use = thread->wait.memory;
    sd_bearing holder = sd_death_of_sharer(judge, visit->node);
    bool ended_well = holder.death && holder.death->status_known && !holder.death->wait_status;
    if (!holder.death || ended_well || anyone_is_inside(judge, visit->node, taker)) continue;
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_SHARED_LOCK_LEFT, visit->node);
    sd_set_death(cause, holder);
    // The user's own lock may be taken in other functions too.
    cause->is_seen = holder.held_it && !sd_frame_is_users(taker);
    return true;
  }
  return false;
}
