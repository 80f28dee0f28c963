#include "hang/judge/graph.h"

sd_graph sd_graph_build(const sd_snapshot *snapshot, double stall_s) {
  sd_graph graph = {.snapshot = snapshot};
  SD_EACH(process, &snapshot->processes) graph.thread_count += process->threads.count;
  graph.node_count = graph.thread_count + snapshot->processes.count + 1;
  graph.nodes = sd_alloc(graph.node_count, sizeof *graph.nodes);
  sd_hang_node *next = graph.nodes, *home = graph.nodes + graph.thread_count;
  sd_hang_node *anyone = &graph.nodes[graph.node_count - 1];
  SD_EACH(process, &snapshot->processes) {
    *home = (sd_hang_node){.process = process, .home = home, .leader = next};
    SD_EACH(thread, &process->threads) {
      *next = (sd_hang_node){
          .process = process, .thread = thread, .home = home, .leader = home->leader};
      *SD_PUSH(&home->edges) = (sd_hang_edge){.to = next++, .kind = SD_EDGE_MEMBER};
    }
    *SD_PUSH(&anyone->edges) = (sd_hang_edge){.to = home++, .kind = SD_EDGE_SIGNAL};
  }
  sd_graph_add_wakers(&graph, stall_s);
  sd_graph_spread_wakes(&graph);
  return graph;
}

void sd_graph_free(sd_graph *graph) {
  for (size_t i = 0; i < graph->node_count; i++) free(graph->nodes[i].edges.items);
  free(graph->nodes);
  *graph = (sd_graph){0};
}

sd_hang_node *sd_graph_process(const sd_graph *graph, pid_t pid) {
  const sd_hang_process *process = sd_find_process(graph->snapshot, pid);
  if (!process) return NULL;
  return graph->nodes + graph->thread_count + (process - graph->snapshot->processes.items);
}

const sd_hang_node *sd_waiter_on(const sd_hang_node *home, uint64_t object) {
  SD_EACH_THREAD(node, home) {
    if (!sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS)) continue;
    SD_EACH(awaited, &node->thread->wait.fds) {
      const sd_descriptor *descriptor = sd_find_descriptor(home->process, awaited->fd);
      if (descriptor && descriptor->object == object) return node;
    }
  }
  return NULL;
}
