// A wait on a pipe or socket that end-of-file would end, had not someone kept the other end open.
// The question is always how the holder came by that end, and whether it is going to use it.
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

typedef struct question {
  const sd_hang_judge *judge;
  const sd_hang_node *reader; // or a blocked writer
  bool direct;
} question;

typedef struct keeping {
  sd_hang_pattern pattern; // SD_PATTERN_NONE if the holder may well mean to use it
  bool is_seen;
} keeping;

static const keeping IN_USE = {SD_PATTERN_NONE};

static bool holds_both_ends(const sd_graph *graph, const sd_hang_node *home,
                            const sd_descriptor *end) {
  sd_object_use use = sd_use_of(graph, home, end->object);
  if (end->kind != SD_FD_SOCKET) return use.readable && use.writable;
  return use.key && sd_use_of(graph, home, sd_other_end(graph->snapshot, end)).key;
}

// It waits to be given something to do, and not for anything of its own.
static bool is_on_call(const sd_hang_judge *judge, const sd_hang_node *holder) {
  const sd_hang_node *leader = holder->leader;
  const sd_wait *wait = &leader->thread->wait;
  if (leader->thread->activity != SD_BLOCKED) return false;
  if (wait->kind == SD_WAIT_DESCRIPTORS)
    return !sd_blocked_write(leader) && !sd_open_request(judge, leader);
  return wait->kind == SD_WAIT_SIGNAL || (sd_is_ownerless(wait->kind) && wait->memory);
}

// It outlived whoever started it, or an ancestor that is not the reader's did.
static bool is_orphan(const sd_snapshot *snapshot, const sd_hang_process *holder,
                      const sd_hang_process *reader) {
  for (size_t step = 0; holder && step < snapshot->processes.count; step++) {
    if (holder->adopted)
      return holder != reader && !reader->adopted && !sd_is_ancestor(snapshot, holder, reader);
    holder = sd_find_process(snapshot, holder->parent);
  }
  return false;
}

static bool has_busy_thread(const sd_hang_node *server) {
  SD_EACH_THREAD(node, server) {
    if (node != node->leader && sd_waits_on_private_futex(node)) return true;
  }
  return false;
}

// The server is back to accepting, and no longer watches this connection.
static keeping kept_by_server(const question *q, const sd_hang_edge *edge) {
  bool has_asked = sd_open_request(q->judge, q->reader);
  if (!edge->to->leader->listens || !q->direct || q->reader->home->listens ||
      (has_asked && has_busy_thread(edge->to)))
    return IN_USE;
  // A subscriber waits in just this way for a server that has nothing to say yet.
  bool handler_ended = sd_child_ended_with(q->judge, q->reader, edge);
  if (!has_asked && !handler_ended && !q->judge->time_is_up) return IN_USE;
  return (keeping){SD_PATTERN_KEPT_BY_SERVER, handler_ended};
}

static bool reads_from(const sd_hang_node *node, const sd_hang_node *writer) {
  SD_EACH(edge, &node->edges) {
    if (edge->kind == SD_EDGE_CHANNEL && edge->to == writer) return true;
  }
  return false;
}

// The parent has closed its end and waits for the reader to exit, but forked the holder in between.
static keeping kept_by_sibling(const question *q, const sd_hang_edge *edge) {
  const sd_hang_process *holder = edge->to->process, *reader = q->reader->process;
  const sd_hang_node *parent = q->reader->home->exit_waiter, *leader = edge->to->leader;
  if (!parent || holder->parent != reader->parent || holder->pid < reader->pid || edge->writes ||
      reads_from(q->reader, parent->home))
    return IN_USE;
  // One that was handed the end as its standard output is the next stage of a pipeline.
  if (edge->held->fd <= STDERR_FILENO) return IN_USE;
  bool serves_parent = reads_from(leader, parent->home);
  if (sd_waits_for(leader->thread, SD_WAIT_DESCRIPTORS) && !leader->listens && !serves_parent)
    return IN_USE;
  return (keeping){SD_PATTERN_KEPT_BY_SIBLING, serves_parent};
}

// A process that closes no end of any pipe may mean to use them all.
static bool closes_unused_ends(const sd_hang_node *holder) {
  SD_EACH(edge, &holder->leader->edges) {
    if (edge->kind == SD_EDGE_CHANNEL && edge->to == holder) return false;
  }
  return true;
}

static keeping how_kept(const question *q, const sd_hang_edge *edge) {
  const sd_graph *graph = q->judge->graph;
  const sd_hang_node *holder = edge->to;
  const sd_socket *held = sd_socket_of(graph->snapshot, edge->held);
  if (held && sd_waiter_on(graph, holder, held->inode)) return IN_USE;
  if (is_orphan(graph->snapshot, holder->process, q->reader->process))
    return sd_blocked_write(holder->leader) ? IN_USE : (keeping){SD_PATTERN_KEPT_BY_ORPHAN, true};
  if (held && held->accepted_by && holder->listens) return kept_by_server(q, edge);
  if (sd_may_be_idle(q->reader) && !(q->judge->time_is_up && q->direct)) return IN_USE;

  bool has_both = holds_both_ends(graph, holder, edge->awaited) &&
                  !holds_both_ends(graph, q->reader->home, edge->awaited);
  const sd_hang_node *exit_waiter = q->reader->home->exit_waiter;
  if (exit_waiter && exit_waiter->home == holder)
    return has_both && q->direct && !edge->writes ? (keeping){SD_PATTERN_KEPT_WITH_BOTH_ENDS, true}
                                                  : IN_USE;
  if (!is_on_call(q->judge, holder) ||
      sd_is_ancestor(graph->snapshot, holder->process, q->reader->process))
    return IN_USE;
  keeping by_sibling = kept_by_sibling(q, edge);
  if (by_sibling.pattern != SD_PATTERN_NONE || !q->direct) return by_sibling;
  const sd_thread *leader = holder->leader->thread;
  bool is_parked = leader->wait.kind == SD_WAIT_SIGNAL || holder->leader->listens;
  if (has_both && closes_unused_ends(holder) && (is_parked || !edge->writes))
    return (keeping){SD_PATTERN_KEPT_WITH_BOTH_ENDS, is_parked};
  if (leader->wait.kind == SD_WAIT_SIGNAL && holder->process->forked)
    return (keeping){SD_PATTERN_KEPT_BY_STANDBY};
  return IN_USE;
}

// Nobody else has the other end.
static keeping kept_by_itself(const question *q, const sd_hang_edge *own) {
  const sd_hang_node *reader = q->reader, *partner = sd_partner(q->judge->graph, own);
  if (own->spare || sd_may_be_idle(reader)) return IN_USE;
  sd_bearing bearing = sd_death_at_end(q->judge, reader, own->awaited);
  bool is_pipe = own->awaited->kind != SD_FD_SOCKET;
  // An event loop wakes itself through a channel whose ends it both holds, and so may two threads.
  const char *call = reader->thread->wait.call;
  bool in_loop = strstr(call, "poll") || strstr(call, "select");
  bool is_plain = q->direct && !in_loop && !own->writes && partner == reader;
  if (is_plain) return (keeping){SD_PATTERN_KEPT_BY_ITSELF, reader->process->threads.count == 1};
  if (q->direct && !in_loop && !own->writes && partner == partner->leader && partner != reader &&
      !sd_waits_for(partner->thread, SD_WAIT_DESCRIPTORS))
    return (keeping){SD_PATTERN_KEPT_BY_ITSELF};
  bool is_alone = q->direct && reader->process->threads.count == 1;
  bool lost_its_peer =
      bearing.death && (is_alone || (bearing.held_it && sd_died_badly(bearing.death)));
  return is_pipe && lost_its_peer ? (keeping){SD_PATTERN_KEPT_BY_ITSELF} : IN_USE;
}

// The edges of one descriptor lie together. Each holder must have its end only by accident.
static bool find_at_descriptor(const question *q, const sd_hang_edge *first,
                               const sd_hang_edge *end) {
  const sd_hang_edge *blamed = NULL, *own = NULL;
  keeping kept = IN_USE;
  for (const sd_hang_edge *edge = first; edge < end; edge++) {
    if (edge->to == q->reader->home) {
      own = edge;
      continue;
    }
    keeping found = how_kept(q, edge);
    if (found.pattern == SD_PATTERN_NONE) return false;
    if (blamed && kept.pattern == SD_PATTERN_KEPT_BY_ORPHAN) continue;
    if (blamed && found.pattern != SD_PATTERN_KEPT_BY_ORPHAN) continue;
    blamed = edge;
    kept = found;
  }
  if (!blamed && own) kept = kept_by_itself(q, blamed = own);
  if (!blamed || kept.pattern == SD_PATTERN_NONE) return false;
  sd_cause *cause = sd_add_holder_cause(q->judge, kept.pattern, (sd_hang_link){q->reader, blamed});
  sd_set_death(cause, sd_death_at_end(q->judge, q->reader, blamed->awaited));
  // Another thread's wait may not be what the job needs.
  cause->is_seen = kept.is_seen && (q->direct || sd_died_badly(cause->death));
  return true;
}

static bool find_at_reader(const question *q) {
  const sd_hang_edge *edges = q->reader->edges.items, *last = edges + q->reader->edges.count;
  for (const sd_hang_edge *first = edges, *end = edges; first < last; first = end) {
    while (end < last && end->awaited == first->awaited) end++;
    const sd_socket *socket = sd_socket_of(q->judge->snapshot, first->awaited);
    if (first->kind != SD_EDGE_CHANNEL || !first->awaited || first->awaited->kind == SD_FD_EVENT ||
        (socket && socket->queued_at))
      continue;
    if (find_at_descriptor(q, first, end)) return true;
  }
  return false;
}

bool sd_find_kept_end(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *node = visit->node;
    if (sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS) && !node->listens &&
        !sd_library_frame(node->thread, SD_IN_PROCESS_QUEUE) &&
        find_at_reader(&(question){judge, node, visit->direct}))
      return true;
  }
  return false;
}

// It has read a message's length, and the rest does not come although nobody is writing.
bool sd_find_half_message(const sd_hang_judge *judge, const sd_search *below) {
  const uint64_t length_size_max = 8;
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *node = visit->node;
    const sd_thread *thread = node->thread;
    if (!sd_waits_for(thread, SD_WAIT_DESCRIPTORS) || thread->wait.size <= length_size_max ||
        thread->still_s < judge->still_min_s || !sd_library_frame(thread, SD_IN_MESSAGE))
      continue;
    const sd_hang_edge *blamed = NULL;
    SD_EACH(edge, &node->edges) {
      if (edge->kind == SD_EDGE_CHANNEL && (!blamed || edge->to == node->home)) blamed = edge;
    }
    if (!blamed) continue;
    sd_cause *cause =
        sd_add_holder_cause(judge, SD_PATTERN_HALF_MESSAGE, (sd_hang_link){node, blamed});
    sd_set_death(cause, sd_death_at_end(judge, node, blamed->awaited));
    cause->is_seen = sd_died_badly(cause->death);
    return true;
  }
  return false;
}
