#include "hang/judge/graph.h"

#include "base/sorted.h"

static uint64_t use_key(const sd_hang_node *home, uint64_t object) {
  return object * UINT64_C(0x9e3779b97f4a7c15) + (uint32_t)home->process->pid;
}

static void index_uses(sd_graph *graph) {
  SD_EACH_PROCESS(home, graph) {
    SD_EACH(held, &home->process->descriptors) {
      if (held->object)
        *SD_PUSH(&graph->uses) =
            (sd_object_use){use_key(home, held->object), held->readable, held->writable};
    }
  }
  SD_SORT(&graph->uses, key);
  size_t kept = 0;
  SD_EACH(use, &graph->uses) {
    if (!kept || graph->uses.items[kept - 1].key != use->key) graph->uses.items[kept++] = *use;
    graph->uses.items[kept - 1].readable |= use->readable;
    graph->uses.items[kept - 1].writable |= use->writable;
  }
  graph->uses.count = kept;
  SD_ALL_THREADS(node, graph) {
    if (!sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS)) continue;
    SD_EACH(awaited, &node->thread->wait.fds) {
      const sd_descriptor *held = sd_find_descriptor(node->process, awaited->fd);
      sd_object_use *use = held ? SD_FIND(&graph->uses, key, use_key(node, held->object)) : NULL;
      if (use && !use->waiter) use->waiter = node;
    }
  }
}

static void mark_awaited(const sd_hang_node *waiter, const sd_hang_edge *edge) {
  sd_hang_node *home = edge->to->home;
  if (edge->kind == SD_EDGE_SIGNAL || !home || home->process->parent != waiter->process->pid)
    return;
  home->is_awaited = true;
  if (edge->kind == SD_EDGE_CHILD && !home->exit_waiter) home->exit_waiter = waiter;
}

static void mark_awaited_processes(sd_graph *graph) {
  SD_AUTO_FREE bool *is_parent = sd_alloc(graph->node_count, sizeof *is_parent);
  SD_EACH_PROCESS(home, graph) {
    const sd_hang_node *parent = sd_graph_process(graph, home->process->parent);
    if (parent) is_parent[parent - graph->nodes] = true;
    home->is_awaited = home->process->pid == graph->snapshot->root;
  }
  SD_ALL_THREADS(node, graph) {
    if (!is_parent[node->home - graph->nodes]) continue;
    SD_EACH(edge, &node->edges) mark_awaited(node, edge);
    SD_EACH(crowd, &node->crowds) {
      if (crowd->kind == SD_EDGE_SIGNAL) continue;
      SD_EACH(member, &crowd->to->edges) mark_awaited(node, member);
    }
  }
}

sd_graph sd_graph_build(const sd_snapshot *snapshot, double stall_s) {
  sd_graph graph = {.snapshot = snapshot, .elapsed_s = snapshot->watched_s};
  size_t holdings = 0; // a descriptor is indexed as reader, writer and holder
  SD_EACH(process, &snapshot->processes) {
    graph.thread_count += process->threads.count;
    holdings += 3 * process->descriptors.count + process->memories.count + process->locks.count +
                process->threads.count + 1;
  }
  graph.node_count = graph.thread_count + snapshot->processes.count + 1;
  graph.nodes = sd_alloc(graph.node_count + holdings / SD_HOLDERS_MAX, sizeof *graph.nodes);
  sd_hang_node *next = graph.nodes, *home = graph.nodes + graph.thread_count;
  sd_hang_node *anyone = &graph.nodes[graph.node_count - 1];
  SD_EACH(process, &snapshot->processes) {
    *home = (sd_hang_node){.process = process, .home = home, .leader = next};
    SD_EACH(thread, &process->threads) {
      *next = (sd_hang_node){process, thread, home, home->leader};
      *SD_PUSH(&home->edges) = (sd_hang_edge){.to = next++, .kind = SD_EDGE_MEMBER};
    }
    *SD_PUSH(&anyone->edges) = (sd_hang_edge){.to = home++, .kind = SD_EDGE_SIGNAL};
  }
  index_uses(&graph);
  sd_graph_add_wakers(&graph, stall_s);
  mark_awaited_processes(&graph);
  sd_graph_spread_wakes(&graph);
  return graph;
}

void sd_graph_free(sd_graph *graph) {
  for (size_t i = 0; i < graph->node_count; i++) {
    free(graph->nodes[i].edges.items);
    free(graph->nodes[i].crowds.items);
  }
  free(graph->nodes);
  free(graph->uses.items);
  *graph = (sd_graph){0};
}

sd_hang_node *sd_graph_process(const sd_graph *graph, pid_t pid) {
  const sd_hang_process *process = sd_find_process(graph->snapshot, pid);
  if (!process) return NULL;
  return graph->nodes + graph->thread_count + (process - graph->snapshot->processes.items);
}

const sd_hang_node *sd_graph_thread(const sd_graph *graph, pid_t tid) {
  SD_ALL_THREADS(node, graph) {
    if (node->thread->tid == tid) return node;
  }
  return NULL;
}

sd_object_use sd_use_of(const sd_graph *graph, const sd_hang_node *home, uint64_t object) {
  const sd_object_use *use = SD_FIND(&graph->uses, key, use_key(home, object));
  return use ? *use : (sd_object_use){0};
}
