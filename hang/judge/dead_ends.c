// Where a chain of waits ends: at a stopped process, in a ring, or at a wait that nobody will end.
#include "hang/judge/rules.h"

bool sd_waits_on_queue(const sd_hang_node *node) {
  return sd_find_frame(node->thread, true, 6, "get", "*/multiprocessing/queues.py") ||
         sd_find_frame(node->thread, true, 6, "*", "*/multiprocessing/pool.py") ||
         sd_find_frame(node->thread, true, 6, "*", "*/concurrent/futures/process.py");
}

bool sd_find_stopped_peer(const sd_hang_judge *judge, const sd_hang_node *victim) {
  SD_AUTO_SEARCH search =
      sd_search_from(judge, victim, sd_may_be_idle(victim) ? 0 : SD_SEARCH_WIDE);
  SD_EACH(visit, &search.visits) {
    sd_activity activity = visit->node->thread->activity;
    if (activity != SD_STOPPED && activity != SD_TRACED) continue;
    if (visit->node->thread->still_s == 0) continue;
    // A job that is itself stopped was suspended on purpose, by a user or a scheduler.
    if (visit->node->home == victim->home && judge->assumption != SD_ASSUME_TIME_IS_UP)
      return false;
    sd_cause *cause =
        sd_add_cause(judge, SD_STOPPED_PEER, (sd_hang_link){visit->node}, visit->node->process);
    sd_search_trace(&search, visit, &cause->chain);
    *SD_PUSH(&cause->chain) = cause->key;
    return true;
  }
  return false;
}

// A pipe or eventfd between threads: the child and the parent that waits for its exit both still
// have both ends, and nobody else has either.
static bool reads_notice_of_threads(const sd_hang_node *node) {
  if (node->thread->wait.fds.count != 1 || sd_may_be_idle(node) || sd_waits_on_queue(node))
    return false;
  bool own = false, parents = false;
  SD_EACH(edge, &node->edges) {
    if (edge->kind != SD_EDGE_CHANNEL) continue;
    if (edge->writes || (edge->held->kind != SD_FD_PIPE && edge->held->kind != SD_FD_EVENT))
      return false;
    if (edge->to == node->home) {
      own = true;
      continue;
    }
    if (!sd_waits_for_exit(edge->to->leader, node->home)) return false;
    SD_EACH(descriptor, &edge->to->process->descriptors)
      parents |= descriptor->object == edge->held->object && descriptor->readable;
  }
  return own && parents;
}

static bool waits_for_own_threads(const sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  if (node->thread->activity == SD_SPINNING) return true;
  if (sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS)) return reads_notice_of_threads(node);
  return node->thread->activity == SD_BLOCKED && !wait->memory &&
         (sd_is_ownerless(wait->kind) ||
          (wait->kind == SD_WAIT_JOIN && node->process->threads.count == 1));
}

bool sd_find_lost_threads(const sd_hang_judge *judge) {
  const sd_hang_node *root = sd_graph_process(judge->graph, judge->snapshot->root);
  bool job_goes_on =
      root && !sd_is_stuck(judge, root->leader) && judge->assumption != SD_ASSUME_TIME_IS_UP;
  SD_EACH_PROCESS(home, judge->graph) {
    if (!home->process->lost.count || !sd_is_stuck(judge, home->leader) || home->listens ||
        (home->process->adopted && job_goes_on))
      continue;
    SD_AUTO_SEARCH search = sd_search_from(judge, home->leader, 0);
    SD_EACH(visit, &search.visits) {
      if (visit->node->home != home || !waits_for_own_threads(visit->node)) continue;
      sd_add_lone_cause(judge, SD_FORK_LOST_THREADS, visit->node);
      return true;
    }
  }
  return false;
}

static bool add_ring_through(const sd_hang_judge *judge, const sd_hang_node *node, unsigned flags) {
  SD_AUTO_SEARCH search = sd_search_from(judge, node, flags);
  if (!search.back.node) return false;
  sd_cause *cause = sd_add_cause(judge, SD_IPC_CYCLE, (sd_hang_link){node}, node->process);
  cause->ring = true;
  sd_search_trace(&search, &search.back, &cause->chain);
  SD_EACH(step, &cause->chain) {
    if (step->node == node) cause->key = *step;
    const sd_wait *wait = &step->node->thread->wait;
    if (sd_is_lock_wait(wait->kind) && wait->kind != SD_WAIT_JOIN) cause->kind = SD_LOCK_CYCLE;
  }
  // Whoever should be reading is the one to look at.
  if (cause->key.edge && cause->key.edge->writes) cause->culprit = cause->key.edge->to->process;
  return true;
}

// No thread is blocked writing because it is idle, so such a ring outranks the waits around it.
bool sd_find_full_ring(const sd_hang_judge *judge, const sd_hang_node *victim) {
  SD_AUTO_SEARCH search = sd_search_from(judge, victim, SD_SEARCH_WIDE);
  SD_EACH(visit, &search.visits) {
    if (!sd_blocked_write(visit->node)) continue;
    if (add_ring_through(judge, visit->node, 0)) return true;
    if (!sd_may_be_idle(victim) && add_ring_through(judge, visit->node, SD_SEARCH_WIDE))
      return true;
  }
  return false;
}

static bool is_spinning(const sd_hang_node *node) { return node->thread->activity == SD_SPINNING; }

static bool waits_on_private_futex(const sd_hang_node *node) {
  return node->thread->activity == SD_BLOCKED && sd_is_ownerless(node->thread->wait.kind) &&
         !node->thread->wait.memory;
}

static bool waits_for_notice(const sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  if (node->thread->activity != SD_BLOCKED) return false;
  if (sd_is_ownerless(wait->kind) || wait->kind == SD_WAIT_IPC_OBJECT) return true;
  if (wait->kind != SD_WAIT_DESCRIPTORS) return false;
  if (sd_waits_on_queue(node)) return true;
  bool leads_on = false;
  SD_EACH(edge, &node->edges) {
    leads_on |= edge->kind == SD_EDGE_CHILD ||
                (edge->awaited && edge->awaited->kind != SD_FD_EVENT && sd_partner(edge) != node);
  }
  return !leads_on;
}

static bool waits_for_anything_else(const sd_hang_node *node) {
  return sd_waits_for(node->thread, SD_WAIT_SIGNAL) ||
         sd_waits_for(node->thread, SD_WAIT_FIFO_OPEN) ||
         (node->thread->activity == SD_BLOCKED && sd_is_lock_wait(node->thread->wait.kind) &&
          node->thread->wait.kind != SD_WAIT_FILE_LOCK && !node->thread->wait.target);
}

static sd_cause *add_first(const sd_hang_judge *judge, const sd_search *search, sd_hang_kind kind,
                           bool (*fits)(const sd_hang_node *)) {
  SD_EACH(visit, &search->visits) {
    if (!fits(visit->node)) continue;
    sd_cause *cause = sd_add_lone_cause(judge, kind, visit->node);
    cause->death = sd_death_since(judge, cause->culprit->pid, cause->culprit);
    return cause;
  }
  return NULL;
}

static bool find_bereaved_pool(const sd_hang_judge *judge, const sd_search *search) {
  SD_EACH(visit, &search->visits) {
    const sd_hang_process *process = visit->node->process;
    const sd_ended *death = sd_death_since(judge, process->pid, process);
    if (!death || !sd_waits_on_pool(visit->node)) continue;
    sd_add_lone_cause(judge, SD_NO_WAKER, visit->node)->death = death;
    return true;
  }
  return false;
}

// A thread that sees one child out, or runs a task of Python's thread pool, is not idle: whoever
// waits on a condition beside it is waiting for its result.
static bool find_ring_of_task(const sd_hang_judge *judge, const sd_search *search) {
  SD_EACH(visit, &search->visits) {
    const sd_thread *thread = visit->node->thread;
    bool has_task =
        (sd_waits_for(thread, SD_WAIT_CHILD) && thread->wait.target) ||
        (sd_waits_for(thread, SD_WAIT_DESCRIPTORS) && !sd_waits_on_queue(visit->node) &&
         sd_find_frame(thread, true, SIZE_MAX, "run", "*/concurrent/futures/thread.py"));
    if (!has_task || visit->node == visit->node->leader) continue;
    // The ring must not hide a dead end in the other process.
    SD_AUTO_SEARCH onward = sd_search_from(judge, visit->node, 0);
    const sd_hang_node *last = onward.visits.items[onward.visits.count - 1].node;
    if (last->home == visit->node->home && add_ring_through(judge, visit->node, SD_SEARCH_WIDE))
      return true;
  }
  return false;
}

bool sd_find_dead_end(const sd_hang_judge *judge, const sd_hang_node *victim) {
  // A caller of Pool.map is not idle, though a fork server or a manager may be listening.
  if (sd_may_be_idle(victim) && !(judge->assumption == SD_ASSUME_TIME_IS_UP &&
                                  waits_on_private_futex(victim) && sd_waits_on_queue(victim)))
    return false;
  SD_AUTO_SEARCH direct = sd_search_from(judge, victim, 0);
  SD_AUTO_SEARCH wide = sd_search_from(judge, victim, SD_SEARCH_WIDE);
  if (add_first(judge, &wide, SD_SPIN, is_spinning) || find_bereaved_pool(judge, &direct) ||
      find_ring_of_task(judge, &wide) ||
      add_first(judge, &direct, SD_NO_WAKER, waits_on_private_futex))
    return true;
  // Workers that wait for a parent which only sleeps or polls are idle.
  if (victim->wakes & SD_WAKE_HEARTBEAT && !sd_is_awaited(judge, victim->home)) return false;
  if (add_first(judge, &direct, SD_NO_WAKER, waits_for_notice)) return true;
  SD_EACH(visit, &direct.visits) {
    if (add_ring_through(judge, visit->node, 0)) return true;
  }
  return add_first(judge, &direct, SD_NO_WAKER, waits_for_anything_else);
}

static bool serves_others(const sd_hang_node *server, const sd_hang_node *client) {
  SD_EACH(edge, &server->edges) {
    if (edge->kind == SD_EDGE_CHANNEL && edge->to != client->home && edge->to != server->home &&
        !edge->spare)
      return true;
  }
  return false;
}

bool sd_find_open_request(const sd_hang_judge *judge, const sd_hang_node *victim) {
  bool last_word = judge->assumption == SD_ASSUME_TIME_IS_UP;
  if (!last_word && !sd_is_awaited(judge, victim->home)) return false;
  SD_AUTO_SEARCH search = sd_search_from(judge, victim, SD_SEARCH_WIDE);
  SD_EACH(visit, &search.visits) {
    const sd_hang_node *client = visit->node;
    const sd_hang_edge *request = sd_open_request(judge, client);
    if (!request) continue;
    // An idle server's own workers, and the servers that have registered with it, also wait so.
    bool on_call = sd_is_ancestor(judge->snapshot, request->to->process, client->process) ||
                   (client->home->listens && request->to != client->home);
    if (on_call && !last_word) continue;
    const sd_hang_node *server = sd_partner(request);
    bool mutual = sd_waiter_on(request->to, request->held->object) == server;
    const sd_ended *death = sd_death_since(judge, server->process->pid, server->process);
    if (!death) death = sd_death_since(judge, client->process->parent, server->process);
    if (!death) death = sd_death_since(judge, client->process->pid, server->process);
    bool brokers = server->listens && (death || serves_others(server, client));
    sd_cause *cause = sd_add_cause(judge, mutual && !brokers ? SD_IPC_CYCLE : SD_NO_WAKER,
                                   (sd_hang_link){client, request}, server->process);
    cause->death = cause->kind == SD_NO_WAKER ? death : NULL;
    *SD_PUSH(&cause->chain) = cause->key;
    *SD_PUSH(&cause->chain) = (sd_hang_link){server};
    return true;
  }
  return false;
}
