// Wake sources flow against the edges, from those who can act to those who wait for them.
#include "hang/judge/graph.h"

typedef enum pinger { NO_PINGER, IDLE_SERVER, REPEATER } pinger;

// Whether a process does nothing but come round on a timer.
static pinger classify(const sd_hang_node *home) {
  pinger found = NO_PINGER;
  SD_EACH_THREAD(node, home) {
    if (node->own_wakes & (SD_WAKE_WORK | SD_WAKE_SLEEP)) return NO_PINGER;
    if (!(node->own_wakes & SD_WAKE_TIMERS)) continue;
    if (!node->listens && node->thread->wakeups < 2) return NO_PINGER;
    if (found != REPEATER) found = node->listens ? IDLE_SERVER : REPEATER;
  }
  return found;
}

static void mark_pings(sd_graph *graph) {
  SD_AUTO_FREE pinger *pingers = sd_alloc(graph->node_count, sizeof *pingers);
  SD_EACH_PROCESS(home, graph) pingers[home - graph->nodes] = classify(home);
  for (sd_hang_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    SD_EACH(edge, &node->edges) {
      pinger peer = edge->to == node->home ? NO_PINGER : pingers[edge->to - graph->nodes];
      bool served = node->thread && node->listens && edge->kind == SD_EDGE_CHANNEL;
      bool incidental = edge->spare || edge->kind == SD_EDGE_SIGNAL;
      if ((peer == IDLE_SERVER && (served || incidental)) ||
          (peer == REPEATER && served && node->thread->wakeups > 0))
        edge->pings = SD_WAKE_TIMERS;
    }
  }
}

typedef struct dependant {
  sd_hang_node *node;
  const sd_hang_edge *edge;
  size_t next; // one more than the index of the next with the same waker, or 0
} dependant;

static unsigned wakes_across(const sd_hang_edge *edge, unsigned wakes) {
  if (edge->may_open) return wakes & ~(unsigned)SD_WAKE_SIGNAL ? SD_WAKE_STRANGER : 0;
  return wakes & edge->pings ? (wakes & ~edge->pings) | SD_WAKE_PING : wakes;
}

void sd_graph_spread_wakes(sd_graph *graph) {
  mark_pings(graph);
  SD_AUTO_FREE size_t *first = sd_alloc(graph->node_count, sizeof *first);
  SD_LIST(dependant) dependants = {0};
  SD_LIST(sd_hang_node *) changed = {0};
  for (sd_hang_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    for (size_t i = 0; i < node->edges.count + node->crowds.count; i++) {
      const sd_hang_edge *edge = i < node->edges.count ? &node->edges.items[i]
                                                       : &node->crowds.items[i - node->edges.count];
      size_t *head = &first[edge->to - graph->nodes];
      *SD_PUSH(&dependants) = (dependant){node, edge, *head};
      *head = dependants.count;
    }
    node->wakes = node->own_wakes;
    if (node->wakes) *SD_PUSH(&changed) = node;
  }
  while (changed.count && dependants.count) {
    const sd_hang_node *waker = changed.items[--changed.count];
    for (size_t at = first[waker - graph->nodes]; at; at = dependants.items[at - 1].next) {
      const dependant *waiter = &dependants.items[at - 1];
      unsigned wakes = wakes_across(waiter->edge, waker->wakes);
      if (!(wakes & ~waiter->node->wakes)) continue;
      waiter->node->wakes |= wakes;
      *SD_PUSH(&changed) = waiter->node;
    }
  }
  graph->edge_count = dependants.count;
  free(dependants.items);
  free(changed.items);
}
