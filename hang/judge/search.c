#include "hang/judge/search.h"

typedef struct walker {
  const sd_hang_judge *judge;
  unsigned flags;
  bool *seen; // by node
  sd_search search;
} walker;

const sd_hang_node *sd_partner(const sd_graph *graph, const sd_hang_edge *edge) {
  if (edge->to->thread) return edge->to;
  if (edge->kind == SD_EDGE_FILE_LOCK) {
    SD_EACH_THREAD(node, edge->to) {
      if (sd_wanted_file_lock(node->thread)) return node;
    }
  }
  if (edge->held && edge->held->kind == SD_FD_SOCKET) {
    const sd_hang_node *waiter = sd_waiter_on(graph, edge->to, edge->held->object);
    if (waiter) return waiter;
  }
  // Within one process, a pipe's reader waits for one of the other threads that use descriptors.
  if (edge->awaited && edge->kind == SD_EDGE_CHANNEL &&
      sd_waiter_on(graph, edge->to, edge->awaited->object) == edge->to->leader) {
    SD_EACH_THREAD(node, edge->to) {
      if (node != node->leader && sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS) && !node->listens)
        return node;
    }
  }
  return edge->to->leader;
}

static bool *seen(const walker *w, const sd_hang_node *node) {
  return &w->seen[node - w->judge->graph->nodes];
}

static void reach(walker *w, size_t from, const sd_hang_edge *edge, const sd_hang_node *node) {
  w->judge->diagnosis->search_budget--;
  if (!(w->flags & SD_SEARCH_UNSTUCK) && !sd_is_stuck(w->judge, node)) return;
  sd_visit visit = {node, from, edge, .direct = !(w->flags & SD_SEARCH_WIDE)};
  if (node == w->search.visits.items[0].node && !w->search.back.node) w->search.back = visit;
  if (!*seen(w, node)) *SD_PUSH(&w->search.visits) = visit;
  *seen(w, node) = true;
}

static bool is_followed(const walker *w, const sd_hang_edge *edge) {
  if (edge->kind == SD_EDGE_MEMORY) return w->flags & SD_SEARCH_MEMORY;
  return edge->kind != SD_EDGE_SIGNAL && !edge->spare;
}

static void follow(walker *w, size_t from, const sd_hang_edge *edge, const sd_hang_node *to) {
  const sd_hang_node *waiter = w->search.visits.items[from].node;
  // A process whose main thread has left ends with whichever thread is last.
  bool is_headless = edge->kind == SD_EDGE_CHILD && to->leader->thread->tid != to->process->pid;
  bool nameless = edge->kind == SD_EDGE_MEMORY || edge->kind == SD_EDGE_ANY_OWNER || is_headless;
  if (!nameless && to == edge->to) reach(w, from, edge, sd_partner(w->judge->graph, edge));
  else if (!nameless && to != waiter->home) reach(w, from, edge, to->leader);
  if (to->thread || !(nameless || w->flags & SD_SEARCH_ALL_THREADS) || *seen(w, to)) return;
  // The start's own process stays open, so that a way back is still noticed.
  *seen(w, to) = from != 0;
  SD_EACH_THREAD(node, to) {
    if (node != waiter) reach(w, from, edge, node);
  }
}

static void walk(walker *w) {
  const sd_graph *graph = w->judge->graph;
  memset(w->seen + graph->thread_count, 0, graph->node_count - graph->thread_count);
  for (size_t at = 0; at < w->search.visits.count && w->judge->diagnosis->search_budget > 0; at++) {
    const sd_hang_node *node = w->search.visits.items[at].node;
    if (node->listens && !(w->flags & SD_SEARCH_PAST_SERVERS)) continue;
    SD_EACH(edge, &node->edges) {
      if (is_followed(w, edge)) follow(w, at, edge, edge->to);
    }
    SD_EACH(crowd, &node->crowds) {
      if (!is_followed(w, crowd) || *seen(w, crowd->to)) continue;
      *seen(w, crowd->to) = at != 0;
      SD_EACH(member, &crowd->to->edges) follow(w, at, crowd, member->to);
    }
  }
}

static void add_start(walker *w, const sd_hang_node *start) {
  *seen(w, start) = true;
  *SD_PUSH(&w->search.visits) = (sd_visit){start, .direct = true};
}

sd_search sd_search_from(const sd_hang_judge *judge, const sd_hang_node *start, unsigned flags) {
  SD_AUTO_FREE bool *marks = sd_alloc(judge->graph->node_count, sizeof *marks);
  walker w = {judge, flags, marks};
  add_start(&w, start);
  walk(&w);
  return w.search;
}

sd_search sd_search_below(const sd_hang_judge *judge, const sd_chain *starts, unsigned flags) {
  SD_AUTO_FREE bool *marks = sd_alloc(judge->graph->node_count, sizeof *marks);
  walker w = {judge, flags & ~(unsigned)SD_SEARCH_WIDE, marks};
  SD_EACH(start, starts) add_start(&w, start->node);
  walk(&w);
  w.flags = flags & ~(unsigned)SD_SEARCH_ALL_THREADS;
  walk(&w);
  w.flags = flags;
  walk(&w);
  return w.search;
}

void sd_search_free(sd_search *search) { free(search->visits.items); }

void sd_search_trace(const sd_search *search, const sd_visit *visit, sd_chain *out) {
  size_t first = out->count;
  for (; visit->edge; visit = &search->visits.items[visit->from]) {
    // An edge to a crowd names nobody.
    const sd_hang_edge *edge = visit->edge->to->process ? visit->edge : NULL;
    *SD_PUSH(out) = (sd_hang_link){search->visits.items[visit->from].node, edge};
  }
  for (size_t end = out->count; first + 1 < end; first++, end--) {
    sd_hang_link link = out->items[first];
    out->items[first] = out->items[end - 1];
    out->items[end - 1] = link;
  }
}

const sd_hang_edge *sd_blocked_write(const sd_hang_node *node) {
  SD_EACH(edge, &node->edges) {
    if (edge->writes && !edge->spare && edge->kind == SD_EDGE_CHANNEL) return edge;
  }
  return NULL;
}

const sd_hang_edge *sd_open_request(const sd_hang_judge *judge, const sd_hang_node *node) {
  if (node->listens) return NULL;
  SD_EACH(edge, &node->edges) {
    const sd_socket *socket = sd_socket_of(judge->snapshot, edge->awaited);
    if (!socket || edge->spare || edge->kind != SD_EDGE_CHANNEL) continue;
    const sd_socket *peer = sd_find_socket(judge->snapshot, socket->peer);
    if (socket->queued_at || (peer && peer->accepted_by && socket->spoke_last)) return edge;
  }
  return NULL;
}

bool sd_waits_on_private_futex(const sd_hang_node *node) {
  return node->thread->activity == SD_BLOCKED && sd_is_ownerless(node->thread->wait.kind) &&
         !node->thread->wait.memory;
}
