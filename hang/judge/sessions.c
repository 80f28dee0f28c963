// A client whose request a server does not answer.
#include "hang/judge/rules.h"

enum { GENERATIONS_MAX = 4 };

// The process that accepted a connection is the one that serves it, or an ancestor.
static const sd_hang_node *holder_of_listener(const sd_graph *graph, const sd_hang_node *home,
                                              uint64_t listener) {
  const sd_hang_node *found = NULL;
  for (int generation = 0; home && generation < GENERATIONS_MAX; generation++) {
    if (sd_use_of(graph, home, listener).key) found = home;
    home = sd_graph_process(graph, home->process->parent);
  }
  return found;
}

// Among the edges of one connection: that to a client which holds it and does not wait on it.
static const sd_hang_edge *silent_client(const sd_hang_judge *judge, const sd_hang_edge *first,
                                         const sd_hang_edge *end) {
  const sd_hang_edge *found = NULL;
  for (const sd_hang_edge *edge = first; edge < end; edge++) {
    if (edge->writes || !sd_is_stuck(judge, edge->to) ||
        sd_waiter_on(judge->graph, edge->to, edge->held->object))
      return NULL;
    if (!found || (found->spare && !edge->spare)) found = edge;
  }
  return found;
}

// Its request lies unaccepted, or with a thread that serves all clients. A thread that reads this
// one connection has taken the request in full.
static bool waits_for_turn(const sd_hang_judge *judge, const sd_hang_node *client) {
  const sd_hang_edge *request = sd_is_stuck(judge, client) ? sd_open_request(judge, client) : NULL;
  if (!request) return false;
  const sd_hang_node *reader = sd_waiter_on(judge->graph, request->to, request->held->object);
  // A server's own workers ask it for jobs while they are idle.
  return !reader ||
         (reader->listens && !sd_is_ancestor(judge->snapshot, reader->process, client->process));
}

// A server that listens while it serves may still grant one turn at a time. Its other servers, and
// the tuner that started the waiting client, hold connections to it as a matter of course.
static bool could_hold_lease(const sd_hang_judge *judge, const sd_hang_node *holder,
                             const sd_hang_node *client) {
  return !holder->listens && holder != client->home && client->home->is_awaited &&
         !sd_is_ancestor(judge->snapshot, holder->process, client->process);
}

// One who had a connection to the broker has died, and may have taken the lease along.
static bool lost_a_client(const sd_hang_judge *judge, const sd_hang_node *client,
                          const sd_hang_node *holder) {
  SD_EACH(death, &judge->snapshot->deaths) {
    if (death->parent == client->process->parent && death->ago_s <= holder->process->age_s)
      return true;
  }
  return false;
}

static bool find_turn_at(const sd_hang_judge *judge, const sd_search *search,
                         const sd_visit *visit) {
  const sd_hang_node *server = visit->node, *client = search->visits.items[visit->from].node;
  const sd_hang_edge *edges = server->edges.items, *last = edges + server->edges.count;
  for (const sd_hang_edge *first = edges, *end = edges; first < last; first = end) {
    while (end < last && end->awaited == first->awaited) end++;
    const sd_socket *socket = sd_socket_of(judge->snapshot, first->awaited);
    if (!socket || !socket->accepted_by || first->kind != SD_EDGE_CHANNEL) continue;
    const sd_hang_edge *silent = silent_client(judge, first, end);
    const sd_hang_node *acceptor = holder_of_listener(judge->graph, server, socket->accepted_by);
    if (!silent || (acceptor && !sd_is_stuck(judge, acceptor))) continue;
    // A server that still accepts, with a thread for each client, keeps nobody waiting for a turn.
    bool accepts = acceptor && sd_waiter_on(judge->graph, acceptor->home, socket->accepted_by);
    if (server->listens ? !could_hold_lease(judge, silent->to, client) ||
                              lost_a_client(judge, client, silent->to)
                        : accepts && acceptor->home == server->home)
      continue;
    sd_cause *cause = sd_add_cause(judge, SD_PATTERN_HELD_TURN, (sd_hang_link){server, silent},
                                   silent->to->process);
    // A holder that wakes by itself may still be using its turn.
    cause->is_seen = !server->listens && !silent->to->leader->thread->wait.timed;
    sd_search_trace(search, visit, &cause->chain);
    *SD_PUSH(&cause->chain) = cause->key;
    if (silent->to->leader != cause->chain.items[0].node)
      *SD_PUSH(&cause->chain) = (sd_hang_link){silent->to->leader};
    return true;
  }
  return false;
}

static bool find_turn(const sd_hang_judge *judge, bool at_broker) {
  sd_chain clients = {0};
  SD_ALL_THREADS(node, judge->graph) {
    if (waits_for_turn(judge, node)) SD_PUSH(&clients)->node = node;
  }
  SD_AUTO_SEARCH search = sd_search_below(judge, &clients, SD_SEARCH_WIDE | SD_SEARCH_PAST_SERVERS);
  free(clients.items);
  SD_EACH(visit, &search.visits) {
    if (!visit->edge || visit->node->listens != at_broker) continue;
    bool has_the_request = !search.visits.items[visit->from].edge && visit->direct;
    if ((has_the_request || !at_broker) && find_turn_at(judge, &search, visit)) return true;
  }
  return false;
}

bool sd_find_held_turn(const sd_hang_judge *judge, const sd_search *below) {
  // A broker's pings may come from the very client whose turn it is; a session's cannot.
  sd_hang_judge without_pings = *judge;
  without_pings.set_aside |= SD_WAKE_PING;
  return find_turn(&without_pings, false) || find_turn(judge, true);
}

bool sd_find_open_request(const sd_hang_judge *judge, const sd_search *below) {
  if (!judge->time_is_up && below->visits.count && !below->visits.items[0].node->home->is_awaited)
    return false;
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *client = visit->node;
    const sd_hang_edge *request = sd_open_request(judge, client);
    if (!request) continue;
    // An idle server's own workers, and the servers that have registered with it, also wait so.
    bool on_call = sd_is_ancestor(judge->snapshot, request->to->process, client->process) ||
                   (client->home->listens && request->to != client->home);
    if (on_call && !judge->time_is_up) continue;
    const sd_hang_node *server = sd_partner(judge->graph, request);
    sd_cause *cause = sd_add_cause(judge, SD_PATTERN_UNANSWERED, (sd_hang_link){client, request},
                                   server->process);
    *SD_PUSH(&cause->chain) = cause->key;
    *SD_PUSH(&cause->chain) = (sd_hang_link){server};
    return true;
  }
  return false;
}
