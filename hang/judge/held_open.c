// Waits for a server's turn or for end-of-file, which last because an idle process keeps a
// descriptor open.
#include "hang/judge/rules.h"

// Its threads wait for nothing that they asked for.
static bool is_otherwise_idle(const sd_hang_judge *judge, const sd_hang_node *home) {
  const sd_hang_node *leader = home->leader;
  if (leader->thread->activity != SD_BLOCKED || sd_blocked_write(leader)) return false;
  sd_wait_kind kind = leader->thread->wait.kind;
  return !sd_open_request(judge, leader) && (kind == SD_WAIT_JOIN || !sd_is_lock_wait(kind));
}

static const sd_hang_node *holder_of_listener(const sd_hang_judge *judge, const sd_hang_node *home,
                                              uint64_t listener) {
  const sd_hang_node *found = NULL;
  for (int generation = 0; home && generation < 4; generation++) {
    SD_EACH(descriptor, &home->process->descriptors) {
      if (descriptor->object == listener) found = home;
    }
    home = sd_graph_process(judge->graph, home->process->parent);
  }
  return found;
}

// The edge to the holder of a connection on which `server` waits and its client does not.
static const sd_hang_edge *silent_client(const sd_hang_judge *judge, const sd_hang_node *server,
                                         const sd_descriptor *connection) {
  const sd_hang_edge *found = NULL;
  SD_EACH(edge, &server->edges) {
    if (edge->awaited != connection) continue;
    if (edge->writes || !sd_is_stuck(judge, edge->to) || sd_waiter_on(edge->to, edge->held->object))
      return NULL;
    if (!found || (found->spare && !edge->spare)) found = edge;
  }
  return found;
}

// A client whose request no thread is reading on its own, and that depends on `server`.
static bool trace_waiting_client(const sd_hang_judge *judge, const sd_hang_node *server,
                                 sd_chain *out) {
  for (size_t i = 0; i < judge->graph->thread_count; i++) {
    const sd_hang_node *client = &judge->graph->nodes[i];
    const sd_hang_edge *request =
        sd_is_stuck(judge, client) ? sd_open_request(judge, client) : NULL;
    if (!request) continue;
    const sd_hang_node *reader = sd_waiter_on(request->to, request->held->object);
    if (reader && !reader->listens) continue;
    if (server->listens && reader != server) continue;
    // A server's own workers ask it for jobs while they are idle.
    if (reader && sd_is_ancestor(judge->snapshot, reader->process, client->process)) continue;
    SD_AUTO_SEARCH search = sd_search_from(judge, client, SD_SEARCH_WIDE | SD_SEARCH_PAST_SERVERS);
    const sd_visit *visit = sd_search_find(&search, server);
    if (!visit) continue;
    sd_search_trace(&search, visit, out);
    return true;
  }
  return false;
}

// A server that listens while it serves may still grant one turn at a time. Its other servers, and
// the tuner that started the waiting client, hold connections to it as a matter of course.
static bool could_hold_turn(const sd_hang_judge *judge, const sd_hang_node *holder,
                            const sd_hang_node *client) {
  return !holder->listens && holder != client->home && sd_is_awaited(judge, client->home) &&
         !sd_is_ancestor(judge->snapshot, holder->process, client->process) &&
         !sd_death_since(judge, client->process->parent, holder->process);
}

static bool find_turn_at(const sd_hang_judge *judge, const sd_hang_node *server) {
  SD_EACH(awaited, &server->thread->wait.fds) {
    const sd_descriptor *connection = sd_find_descriptor(server->process, awaited->fd);
    const sd_socket *socket = sd_socket_of(judge->snapshot, connection);
    if (!socket || !socket->accepted_by) continue;
    const sd_hang_node *acceptor = holder_of_listener(judge, server->home, socket->accepted_by);
    const sd_hang_edge *silent = silent_client(judge, server, connection);
    if (!silent || (acceptor && !sd_is_stuck(judge, acceptor))) continue;
    sd_chain chain = {0};
    if (!trace_waiting_client(judge, server, &chain)) return false;
    if (!chain.count ||
        (server->listens && !could_hold_turn(judge, silent->to, chain.items[0].node))) {
      free(chain.items);
      continue;
    }
    sd_cause *cause =
        sd_add_cause(judge, SD_HELD_OPEN, (sd_hang_link){server, silent}, silent->to->process);
    cause->chain = chain;
    *SD_PUSH(&cause->chain) = cause->key;
    if (silent->to->leader != cause->chain.items[0].node)
      *SD_PUSH(&cause->chain) = (sd_hang_link){silent->to->leader};
    return true;
  }
  return false;
}

bool sd_find_held_turn(const sd_hang_judge *strict) {
  sd_hang_judge judge = *strict;
  for (int listens = 0; listens <= 1; listens++) {
    // A listening server's pings may come from the very client whose turn it is.
    judge.set_aside = strict->set_aside | (listens ? 0 : SD_WAKE_PING);
    for (size_t i = 0; i < judge.graph->thread_count; i++) {
      const sd_hang_node *node = &judge.graph->nodes[i];
      if (node->listens == listens && sd_is_stuck(&judge, node) &&
          sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS) && find_turn_at(&judge, node))
        return true;
    }
  }
  return false;
}

// A worker that has answered before, and has no other way to: the pipe is a pool's result queue.
static bool is_pool_worker(const sd_hang_node *reader, const sd_hang_edge *edge) {
  const sd_hang_process *worker = edge->to->process;
  if (worker->parent != reader->process->pid || edge->held->kind != SD_FD_PIPE) return false;
  const sd_thread *leader = edge->to->leader->thread;
  if (sd_waits_for(leader, SD_WAIT_SEMAPHORE) && leader->wait.memory) return true;
  if (!worker->bytes_written || !sd_waits_for(leader, SD_WAIT_DESCRIPTORS)) return false;
  SD_EACH(other, &worker->descriptors) {
    bool channel = other->kind == SD_FD_PIPE || other->kind == SD_FD_SOCKET;
    if (channel && other->fd > STDERR_FILENO && other->writable &&
        other->object != edge->held->object &&
        (other->kind == SD_FD_SOCKET || !sd_waiter_on(edge->to, other->object)))
      return false;
  }
  return true;
}

bool sd_waits_on_pool(const sd_hang_node *node) {
  SD_EACH(edge, &node->edges) {
    if (edge->held && !edge->writes && is_pool_worker(node, edge)) return true;
  }
  return false;
}

// The reader's parent has closed its end and waits, while a sibling that inherited that end waits
// for the parent, or unlike the parent has never written anything.
static bool is_left_in_sibling(const sd_hang_judge *judge, const sd_hang_node *reader,
                               const sd_hang_node *holder) {
  const sd_hang_node *parent = sd_graph_process(judge->graph, reader->process->parent);
  if (!parent || holder->process->parent != parent->process->pid ||
      !sd_waits_for_exit(parent->leader, reader->home))
    return false;
  if (parent->process->bytes_written && !holder->process->bytes_written) return true;
  SD_EACH(edge, &holder->leader->edges) {
    if (edge->kind == SD_EDGE_CHANNEL && edge->to == parent) return true;
  }
  return false;
}

static const sd_ended *death_of_writer(const sd_hang_judge *judge, const sd_hang_node *reader,
                                       const sd_hang_process *holder) {
  const sd_ended *death = sd_death_since(judge, reader->process->pid, holder);
  if (!death) death = sd_death_since(judge, holder->parent, holder);
  return death ? death : sd_death_since(judge, holder->pid, reader->process);
}

// A server's thread may have taken the request, and be waiting for what to answer.
static bool has_waiting_handler(const sd_hang_judge *judge, const sd_hang_node *server,
                                const sd_hang_node *client) {
  if (sd_death_since(judge, server->process->pid, client->process)) return false;
  SD_EACH_THREAD(node, server) {
    if (node != node->leader && node->thread->activity == SD_BLOCKED &&
        sd_is_ownerless(node->thread->wait.kind))
      return true;
  }
  return false;
}

// Whether the holder has the other end only by accident, and was never going to use it.
// `direct` says that the victim waits for this very read, and not for whichever thread moves.
static bool merely_keeps(const sd_hang_judge *judge, const sd_hang_node *reader,
                         const sd_hang_edge *edge, bool direct) {
  const sd_hang_node *holder = edge->to;
  const sd_socket *held = sd_socket_of(judge->snapshot, edge->held);
  if (!is_otherwise_idle(judge, holder) || (held && sd_waiter_on(holder, held->inode)))
    return false;
  if (holder->process->adopted && !reader->process->adopted) return true;
  bool idle = sd_may_be_idle(reader);
  if (idle && (!direct || reader->home->listens)) return false;
  bool died = death_of_writer(judge, reader, holder->process);
  if (sd_is_ancestor(judge->snapshot, holder->process, reader->process))
    return !idle && !edge->writes && sd_death_since(judge, holder->process->pid, reader->process) &&
           sd_waits_for_exit(holder->leader, reader->home);
  if (direct && !idle && sd_waits_for(holder->leader->thread, SD_WAIT_SIGNAL)) return true;
  if (edge->held->fd <= STDERR_FILENO) return false;
  // A subscriber waits in just this way for a server that has nothing to say yet.
  if (held && idle && judge->assumption != SD_ASSUME_TIME_IS_UP &&
      !sd_open_request(judge, reader) && holder->listens &&
      !sd_death_since(judge, holder->process->pid, reader->process))
    return false;
  if (held && held->accepted_by && holder->listens) {
    if (sd_open_request(judge, reader) && has_waiting_handler(judge, holder, reader)) return false;
    if (holder->leader->listens) return true;
  }
  if (edge->writes && holder->process->parent == reader->process->pid && !died) return false;
  return died || ((!idle || judge->assumption == SD_ASSUME_TIME_IS_UP) && !edge->writes &&
                  is_left_in_sibling(judge, reader, holder));
}

// The edge to blame if every holder of this descriptor's other end merely keeps it.
static const sd_hang_edge *idle_holder(const sd_hang_judge *judge, const sd_hang_node *reader,
                                       const sd_descriptor *descriptor, bool direct) {
  const sd_hang_edge *other = NULL, *own = NULL;
  SD_EACH(edge, &reader->edges) {
    if (edge->awaited != descriptor) continue;
    if (edge->to == reader->home) own = edge;
    else if (!merely_keeps(judge, reader, edge, direct)) return NULL;
    else if (!other || edge->to->process->adopted) other = edge;
  }
  if (other || !own || sd_may_be_idle(reader)) return other;
  // An event loop wakes itself through a pipe whose ends it both holds.
  bool died = sd_death_since(judge, reader->process->pid, reader->process);
  bool polls =
      strstr(reader->thread->wait.call, "poll") || strstr(reader->thread->wait.call, "select");
  if (polls && (!died || descriptor->kind != SD_FD_PIPE)) return NULL;
  const sd_hang_node *partner = sd_partner(own);
  if (partner != reader && sd_waits_for(partner->thread, SD_WAIT_DESCRIPTORS) &&
      (!died || descriptor->kind == SD_FD_SOCKET))
    return NULL;
  return !own->spare && (direct || died) && (died || !own->writes) ? own : NULL;
}

static bool find_end_at(const sd_hang_judge *judge, const sd_hang_node *reader, bool direct) {
  if (!sd_waits_for(reader->thread, SD_WAIT_DESCRIPTORS) || reader->listens ||
      (!direct && reader->thread->wait.fds.count > 2) || sd_waits_on_pool(reader) ||
      sd_waits_on_queue(reader))
    return false;
  SD_EACH(awaited, &reader->thread->wait.fds) {
    const sd_descriptor *descriptor = sd_find_descriptor(reader->process, awaited->fd);
    const sd_socket *socket = sd_socket_of(judge->snapshot, descriptor);
    if (!descriptor || descriptor->kind == SD_FD_EVENT || (socket && socket->queued_at)) continue;
    const sd_hang_edge *edge = idle_holder(judge, reader, descriptor, direct);
    if (!edge) continue;
    sd_cause *cause =
        sd_add_cause(judge, SD_HELD_OPEN, (sd_hang_link){reader, edge}, edge->to->process);
    cause->death = death_of_writer(judge, reader, edge->to->process);
    *SD_PUSH(&cause->chain) = cause->key;
    if (edge->to->leader != reader) *SD_PUSH(&cause->chain) = (sd_hang_link){edge->to->leader};
    return true;
  }
  return false;
}

bool sd_find_held_end(const sd_hang_judge *judge, const sd_hang_node *victim) {
  SD_AUTO_SEARCH direct = sd_search_from(judge, victim, 0);
  SD_EACH(visit, &direct.visits) {
    if (sd_waits_on_queue(visit->node)) return false;
    if (find_end_at(judge, visit->node, true)) return true;
  }
  SD_AUTO_SEARCH wide = sd_search_from(judge, victim, SD_SEARCH_WIDE);
  SD_EACH(visit, &wide.visits) {
    if (sd_waits_on_pool(visit->node)) return false;
  }
  SD_EACH(visit, &wide.visits) {
    if (find_end_at(judge, visit->node, false)) return true;
  }
  return false;
}
