// Where a chain of waits just ends: at a stopped process, or at a wait that nobody will end.
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

static const sd_visit *start_of(const sd_search *search, const sd_visit *visit) {
  while (visit->edge) visit = &search->visits.items[visit->from];
  return visit;
}

bool sd_find_stopped_peer(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *node = visit->node;
    if (!sd_is_stopped(node->thread) || node->thread->still_s <= judge->still_min_s) continue;
    if (!visit->direct && sd_may_be_idle(start_of(below, visit)->node) && !judge->time_is_up)
      continue;
    // A job that is itself stopped was suspended on purpose, by a user or a scheduler.
    if (node->process->pid == judge->snapshot->root && !judge->time_is_up) return false;
    sd_cause *cause = sd_add_cause(judge, SD_PATTERN_STOPPED, (sd_hang_link){node}, node->process);
    cause->is_seen = true;
    sd_search_trace(below, visit, &cause->chain);
    *SD_PUSH(&cause->chain) = cause->key;
    return true;
  }
  return false;
}

bool sd_find_spinner(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    if (visit->node->thread->activity != SD_SPINNING || sd_may_be_idle(visit->node)) continue;
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_BUSY_LOOP, visit->node);
    sd_set_death(cause, sd_death_behind(judge, visit->node));
    return true;
  }
  return false;
}

typedef bool fits(const sd_hang_judge *judge, const sd_visit *visit);

static bool add_first(const sd_hang_judge *judge, const sd_search *below, fits *test) {
  SD_EACH(visit, &below->visits) {
    if (!test(judge, visit)) continue;
    sd_cause *cause = sd_add_lone_cause(judge, SD_PATTERN_DEAD_END, visit->node);
    sd_set_death(cause, sd_death_behind(judge, visit->node));
    cause->is_seen = cause->death_held_it && sd_died_badly(cause->death);
    return true;
  }
  return false;
}

static bool is_not_idle(const sd_hang_judge *judge, const sd_hang_node *node) {
  // A caller of Pool.map is not idle, though a manager may be listening.
  return !sd_may_be_idle(node) ||
         (judge->time_is_up && sd_library_frame(node->thread, SD_IN_PROCESS_QUEUE));
}

static bool lost_a_worker(const sd_hang_judge *judge, const sd_visit *visit) {
  if (!visit->direct || !sd_waits_on_private_futex(visit->node)) return false;
  if (sd_may_be_idle(visit->node) && !judge->time_is_up) return false;
  sd_bearing bearing = sd_death_behind(judge, visit->node);
  return bearing.held_it && sd_died_badly(bearing.death);
}

// A pool's plumbing waits for the worker that has the task, and the idle workers for the plumbing.
static bool is_in_task(const sd_hang_judge *judge, const sd_visit *visit) {
  const sd_hang_node *node = visit->node;
  if (visit->direct || !sd_waits_on_private_futex(node)) return false;
  if (sd_may_be_idle(node) && !judge->time_is_up) return false;
  return sd_library_frame(node->thread, SD_IN_POOL_TASK) ||
         (node == node->leader && !sd_may_be_idle(node) && sd_runs_users_python(node->thread) &&
          node->process->pid != judge->snapshot->root);
}

static bool is_private(const sd_hang_judge *judge, const sd_visit *visit) {
  return visit->direct && sd_waits_on_private_futex(visit->node) && is_not_idle(judge, visit->node);
}

static bool is_private_and_users(const sd_hang_judge *judge, const sd_visit *visit) {
  return is_private(judge, visit) && sd_runs_users_python(visit->node->thread);
}

bool sd_find_private_dead_end(const sd_hang_judge *judge, const sd_search *below) {
  return add_first(judge, below, lost_a_worker) || add_first(judge, below, is_in_task) ||
         add_first(judge, below, is_private_and_users) || add_first(judge, below, is_private);
}

// Its children were each given the pipe to answer on, and there are several of them, or were.
static bool reads_results_of_pool(const sd_hang_judge *judge, const sd_hang_node *node) {
  const sd_hang_edge *previous = NULL;
  SD_EACH(edge, &node->edges) {
    if (edge->kind != SD_EDGE_CHANNEL || !edge->held || edge->held->kind != SD_FD_PIPE ||
        edge->writes || edge->to->process->parent != node->process->pid)
      continue;
    bool has_only_that_end = !sd_use_of(judge->graph, edge->to, edge->held->object).readable;
    if (has_only_that_end && previous && previous->awaited == edge->awaited) return true;
    if (has_only_that_end) previous = edge;
    sd_bearing other = sd_death_at_end(judge, node, edge->awaited);
    if (sd_died_badly(other.death) && (other.held_it || has_only_that_end) &&
        strcmp(other.death->name, edge->to->process->name) == 0)
      return true;
  }
  return false;
}

static bool leads_on(const sd_hang_judge *judge, const sd_hang_node *node) {
  SD_EACH(edge, &node->edges) {
    if (edge->kind == SD_EDGE_CHILD) return true;
    if (edge->kind == SD_EDGE_CHANNEL && edge->awaited && edge->awaited->kind != SD_FD_EVENT &&
        sd_partner(judge->graph, edge) != node)
      return true;
  }
  return false;
}

// Any of those who share the object could end the wait, and none in particular is meant to.
static bool is_shared(const sd_hang_judge *judge, const sd_visit *visit) {
  const sd_hang_node *node = visit->node;
  const sd_wait *wait = &node->thread->wait;
  if (!visit->direct || node->thread->activity != SD_BLOCKED || sd_may_be_idle(node)) return false;
  if (sd_is_ownerless(wait->kind) || wait->kind == SD_WAIT_IPC_OBJECT) return true;
  return wait->kind == SD_WAIT_DESCRIPTORS &&
         (sd_library_frame(node->thread, SD_IN_PROCESS_QUEUE) || !leads_on(judge, node) ||
          reads_results_of_pool(judge, node));
}

bool sd_find_shared_dead_end(const sd_hang_judge *judge, const sd_search *below) {
  return add_first(judge, below, is_shared);
}

static bool is_other(const sd_hang_judge *judge, const sd_visit *visit) {
  const sd_wait *wait = &visit->node->thread->wait;
  if (!visit->direct || visit->node->thread->activity != SD_BLOCKED || sd_may_be_idle(visit->node))
    return false;
  bool has_unnamed_owner = sd_is_futex_wait(wait->kind) && !wait->target;
  return wait->kind == SD_WAIT_SIGNAL || wait->kind == SD_WAIT_FIFO_OPEN || has_unnamed_owner;
}

bool sd_find_other_dead_end(const sd_hang_judge *judge, const sd_search *below) {
  return add_first(judge, below, is_other);
}
