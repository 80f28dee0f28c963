#include "hang/judge/search.h"

typedef struct walker {
  const sd_hang_judge *judge;
  unsigned flags;
  bool *seen; // by node
  sd_search search;
} walker;

const sd_hang_node *sd_partner(const sd_hang_edge *edge) {
  if (edge->to->thread) return edge->to;
  if (edge->kind == SD_EDGE_FILE_LOCK) {
    SD_EACH_THREAD(node, edge->to) {
      if (sd_waits_for(node->thread, SD_WAIT_FILE_LOCK)) return node;
    }
  }
  if (edge->held && edge->held->kind == SD_FD_SOCKET) {
    const sd_hang_node *waiter = sd_waiter_on(edge->to, edge->held->object);
    if (waiter) return waiter;
  }
  // Within one process, a pipe's reader waits for one of the other threads that use descriptors.
  if (edge->awaited && edge->kind == SD_EDGE_CHANNEL &&
      sd_waiter_on(edge->to, edge->awaited->object) == edge->to->leader) {
    SD_EACH_THREAD(node, edge->to) {
      if (node != node->leader && sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS) && !node->listens)
        return node;
    }
  }
  return edge->to->leader;
}

static void reach(walker *w, size_t from, const sd_hang_edge *edge, const sd_hang_node *node) {
  if (!(w->flags & SD_SEARCH_UNSTUCK) && !sd_is_stuck(w->judge, node)) return;
  if (node == w->search.visits.items[0].node && !w->search.back.node)
    w->search.back = (sd_visit){node, from, edge};
  bool *seen = &w->seen[node - w->judge->graph->nodes];
  if (*seen) return;
  *seen = true;
  *SD_PUSH(&w->search.visits) = (sd_visit){node, from, edge};
}

static void follow(walker *w, size_t from, const sd_hang_edge *edge) {
  const sd_hang_node *waiter = w->search.visits.items[from].node;
  bool wide = w->flags & SD_SEARCH_WIDE;
  if (edge->kind == SD_EDGE_SIGNAL || edge->spare || (edge->kind == SD_EDGE_MEMORY && !wide))
    return;
  bool nameless = edge->kind == SD_EDGE_MEMORY || edge->kind == SD_EDGE_ANY_OWNER;
  if (!nameless) reach(w, from, edge, sd_partner(edge));
  bool *expanded = &w->seen[edge->to - w->judge->graph->nodes];
  if (edge->to->thread || !(wide || nameless) || *expanded) return;
  // The start's own process stays open, so that a way back is still noticed.
  *expanded = from != 0;
  SD_EACH_THREAD(node, edge->to) {
    if (node != waiter) reach(w, from, edge, node);
  }
}

sd_search sd_search_from(const sd_hang_judge *judge, const sd_hang_node *start, unsigned flags) {
  SD_AUTO_FREE bool *seen = sd_alloc(judge->graph->node_count, sizeof *seen);
  walker w = {.judge = judge, .flags = flags, .seen = seen};
  seen[start - judge->graph->nodes] = true;
  SD_PUSH(&w.search.visits)->node = start;
  for (size_t at = 0; at < w.search.visits.count; at++) {
    const sd_hang_node *node = w.search.visits.items[at].node;
    if (node->listens && !(flags & SD_SEARCH_PAST_SERVERS)) continue;
    SD_EACH(edge, &node->edges) follow(&w, at, edge);
  }
  return w.search;
}

void sd_search_free(sd_search *search) { free(search->visits.items); }

const sd_visit *sd_search_find(const sd_search *search, const sd_hang_node *node) {
  SD_EACH(visit, &search->visits) {
    if (visit->node == node) return visit;
  }
  return NULL;
}

void sd_search_trace(const sd_search *search, const sd_visit *visit, sd_chain *out) {
  size_t first = out->count;
  for (; visit->edge; visit = &search->visits.items[visit->from])
    *SD_PUSH(out) = (sd_hang_link){search->visits.items[visit->from].node, visit->edge};
  for (size_t end = out->count; first + 1 < end; first++, end--) {
    sd_hang_link step = out->items[first];
    out->items[first] = out->items[end - 1];
    out->items[end - 1] = step;
  }
}

const sd_hang_edge *sd_blocked_write(const sd_hang_node *node) {
  SD_EACH(edge, &node->edges) {
    if (edge->writes && !edge->spare) return edge;
  }
  return NULL;
}

const sd_hang_edge *sd_open_request(const sd_hang_judge *judge, const sd_hang_node *node) {
  if (node->listens) return NULL;
  SD_EACH(edge, &node->edges) {
    const sd_socket *socket = sd_socket_of(judge->snapshot, edge->awaited);
    if (!socket || edge->spare) continue;
    const sd_socket *peer = sd_find_socket(judge->snapshot, socket->peer);
    if (socket->queued_at || (peer && peer->accepted_by && socket->spoke_last)) return edge;
  }
  return NULL;
}

bool sd_waits_for_exit(const sd_hang_node *waiter, const sd_hang_node *home) {
  SD_EACH(edge, &waiter->edges) {
    if (edge->kind == SD_EDGE_CHILD && edge->to == home) return true;
  }
  return false;
}

bool sd_is_awaited(const sd_hang_judge *judge, const sd_hang_node *home) {
  if (home->process->pid == judge->snapshot->root) return true;
  const sd_hang_node *parent = sd_graph_process(judge->graph, home->process->parent);
  if (!parent) return false;
  SD_EACH_THREAD(node, parent) {
    SD_EACH(edge, &node->edges) {
      if (edge->kind != SD_EDGE_SIGNAL && edge->to->home == home) return true;
    }
  }
  return false;
}

const sd_ended *sd_death_since(const sd_hang_judge *judge, pid_t parent,
                               const sd_hang_process *witness) {
  const double clock_tick_s = 0.02; // start times are no finer
  const sd_ended *found = NULL;
  SD_EACH(death, &judge->snapshot->deaths) {
    if (death->parent != parent || death->ago_s > witness->age_s + clock_tick_s) continue;
    if (!found || death->wait_status || !found->wait_status) found = death;
  }
  return found;
}

sd_cause *sd_add_cause(const sd_hang_judge *judge, sd_hang_kind kind, sd_hang_link key,
                       const sd_hang_process *culprit) {
  sd_cause *cause = SD_PUSH(&judge->diagnosis->causes);
  *cause = (sd_cause){.kind = kind, .key = key, .culprit = culprit};
  return cause;
}

sd_cause *sd_add_lone_cause(const sd_hang_judge *judge, sd_hang_kind kind,
                            const sd_hang_node *node) {
  sd_cause *cause = sd_add_cause(judge, kind, (sd_hang_link){node}, node->process);
  *SD_PUSH(&cause->chain) = cause->key;
  return cause;
}
