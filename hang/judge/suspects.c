// When time is up and the graph shows no hang: a loop that seems to get nowhere, or else nothing.
#include <math.h>

#include "hang/judge/rules.h"

static bool burns(const sd_thread *thread, double for_s) {
  return thread->activity == SD_SPINNING ||
         (thread->burning_s >= for_s && thread->silent_s >= for_s);
}

// Threads that share Python's global lock each get too little CPU to count as burning.
static bool takes_turns_burning(const sd_hang_node *node, double for_s) {
  return node->thread->activity == SD_RUNNING && node->process->burning_s >= for_s &&
         node->thread->silent_s >= for_s;
}

static bool polls(const sd_thread *thread, double for_s) {
  return sd_waits_for(thread, SD_WAIT_SLEEP) && thread->wakeups >= 3 && thread->same_s >= for_s &&
         thread->silent_s >= for_s;
}

static void add_loop(const sd_hang_judge *judge, const sd_hang_node *node) {
  const sd_thread *thread = node->thread;
  bool waits = thread->yields || thread->activity != SD_RUNNING;
  bool bereft = waits && node->process->lost.count && node->process->threads.count == 1;
  sd_add_lone_cause(judge, bereft ? SD_FORK_LOST_THREADS : SD_SPIN, node);
}

void sd_name_suspect(const sd_hang_judge *judge) {
  const sd_graph *graph = judge->graph;
  const sd_hang_node *root = sd_graph_process(graph, judge->snapshot->root);
  const sd_hang_node *start = root ? root->leader : graph->nodes;
  double for_s = fmax(0.5, fmin(judge->snapshot->watched_s / 3, 10));
  SD_AUTO_SEARCH wide = sd_search_from(judge, start, SD_SEARCH_WIDE | SD_SEARCH_UNSTUCK);
  SD_AUTO_SEARCH direct = sd_search_from(judge, start, SD_SEARCH_UNSTUCK);
  const sd_hang_node *suspect = NULL;
  SD_EACH(visit, &wide.visits) {
    if (!suspect && burns(visit->node->thread, for_s)) suspect = visit->node;
  }
  for (size_t i = 0; i < graph->thread_count && !suspect; i++)
    if (burns(graph->nodes[i].thread, for_s)) suspect = &graph->nodes[i];
  for (size_t i = 0; i < graph->thread_count && !suspect; i++)
    if (takes_turns_burning(&graph->nodes[i], for_s)) suspect = &graph->nodes[i];
  SD_EACH(visit, &direct.visits) {
    const sd_hang_node *node = visit->node;
    if (!suspect && polls(node->thread, for_s) && sd_is_stuck(judge, node)) suspect = node;
  }
  if (suspect) add_loop(judge, suspect);
  else sd_add_lone_cause(judge, SD_TIMED_OUT, direct.visits.items[direct.visits.count - 1].node);
}
