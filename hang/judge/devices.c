// A thread that waits for a device. From the host, slow cannot be told from endless.
#include <math.h>

#include "hang/judge/rules.h"

// For how long it has waited, or 0.
static double waited_s(const sd_hang_node *node, bool opencl_too) {
  const sd_thread *thread = node->thread;
  if (thread->device_role == SD_ROLE_AWAITS_OPENCL) return opencl_too ? thread->device_s : 0;
  if (sd_awaits_device(thread)) return node->own_wakes & SD_WAKE_DEVICE ? thread->device_s : 0;
  bool may_await_callback =
      node->process->awaits_callback && node == node->leader && sd_waits_on_private_futex(node);
  return may_await_callback ? thread->still_s : 0;
}

// A stream does not go on until its callback returns.
static sd_hang_link callback_held_up_by(const sd_hang_node *waiter) {
  SD_EACH_THREAD(node, waiter->home) {
    if (node->thread->device_role != SD_ROLE_CALLBACK) continue;
    SD_EACH(edge, &node->edges) {
      if (edge->kind == SD_EDGE_OWNER && edge->to == waiter) return (sd_hang_link){node, edge};
    }
  }
  return (sd_hang_link){0};
}

static const sd_hang_node *find_waiter(const sd_hang_judge *judge, bool opencl_too) {
  const sd_graph *graph = judge->graph;
  const sd_hang_node *root = sd_graph_process(graph, judge->snapshot->root);
  double least_s = fmax(0.25, fmin(judge->snapshot->watched_s / 10, 1));
  sd_chain starts = {&(sd_hang_link){root ? root->leader : graph->nodes}, 1};
  SD_AUTO_SEARCH search = sd_search_below(judge, &starts, SD_SEARCH_WIDE | SD_SEARCH_UNSTUCK);
  SD_EACH(visit, &search.visits) {
    if (waited_s(visit->node, opencl_too) >= least_s) return visit->node;
  }
  SD_ALL_THREADS(node, graph) {
    if (waited_s(node, opencl_too) >= least_s) return node;
  }
  return NULL;
}

bool sd_name_device_wait(const sd_hang_judge *judge, bool opencl_too) {
  const sd_hang_node *waiter = find_waiter(judge, opencl_too);
  if (!waiter) return false;
  sd_hang_link callback = callback_held_up_by(waiter);
  sd_clear_causes(judge->diagnosis);
  sd_cause *cause = sd_add_lone_cause(
      judge, callback.node ? SD_PATTERN_CALLBACK_RING : SD_PATTERN_DEVICE_WAIT, waiter);
  if (callback.node) *SD_PUSH(&cause->chain) = callback;
  cause->ring = cause->is_seen = callback.node;
  cause->certainty = SD_SUSPECTED;
  sd_surround_cause(judge, cause);
  sd_find_supervisor(judge, cause);
  cause->quiet_s = waited_s(waiter, opencl_too);
  return true;
}
