// When time is up and the graph shows no hang: a loop that seems to get nowhere, or else nothing.
#include <math.h>

#include "hang/judge/frames.h"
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

// One that writes as it goes round may be getting on, unless it was seen to be refused.
static bool polls(const sd_thread *thread, double for_s) {
  bool is_refused = thread->retry.kind == SD_RETRY_LOCK || thread->retry.kind == SD_RETRY_CREATE;
  return sd_sleeps_in_loop(thread) && thread->same_s >= for_s &&
         thread->retry.kind != SD_RETRY_CHILD && (is_refused || thread->silent_s >= for_s);
}

static void add_loop(const sd_hang_judge *judge, const sd_hang_node *node) {
  const sd_thread *thread = node->thread;
  bool waits = thread->yields || thread->activity != SD_RUNNING;
  bool is_alone_after_fork = node->process->lost.count && node->process->threads.count == 1;
  if (waits && is_alone_after_fork && !thread->retry.path)
    sd_add_lone_cause(judge, SD_PATTERN_LOST_THREADS, node);
  else if (thread->activity == SD_BLOCKED) sd_add_poller(judge, node);
  else sd_add_lone_cause(judge, SD_PATTERN_BUSY_LOOP, node);
}

// The furthest thread that the command waits for. A pool's plumbing is passed over for a worker
// that is in the user's code.
static const sd_hang_node *furthest(const sd_search *search) {
  const sd_hang_node *found = search->visits.items[0].node;
  SD_EACH(visit, &search->visits) {
    const sd_hang_node *node = visit->node;
    bool has_task = node == node->leader && sd_runs_users_python(node->thread);
    if (visit->direct || (has_task && node->home != found->home)) found = node;
  }
  return found;
}

void sd_name_suspect(const sd_hang_judge *judge) {
  const sd_graph *graph = judge->graph;
  const sd_hang_node *root = sd_graph_process(graph, judge->snapshot->root);
  const sd_hang_node *start = root ? root->leader : graph->nodes;
  double for_s = fmax(0.5, fmin(judge->snapshot->watched_s / 3, 10));
  sd_chain starts = {&(sd_hang_link){start}, 1};
  SD_AUTO_SEARCH search = sd_search_below(judge, &starts, SD_SEARCH_WIDE | SD_SEARCH_UNSTUCK);
  const sd_hang_node *suspect = NULL;
  SD_EACH(visit, &search.visits) {
    // One that asks for its child as fast as it can is only waiting.
    const sd_thread *thread = visit->node->thread;
    if (!suspect && burns(thread, for_s) && thread->retry.kind != SD_RETRY_CHILD)
      suspect = visit->node;
  }
  SD_ALL_THREADS(node, graph) {
    if (!suspect && burns(node->thread, for_s)) suspect = node;
  }
  SD_ALL_THREADS(node, graph) {
    if (!suspect && takes_turns_burning(node, for_s)) suspect = node;
  }
  SD_EACH(visit, &search.visits) {
    const sd_hang_node *node = visit->node;
    bool waits_in_vain = node->thread->retry.kind || sd_is_stuck(judge, node);
    if (!suspect && visit->direct && polls(node->thread, for_s) && waits_in_vain) suspect = node;
  }
  if (suspect) add_loop(judge, suspect);
  else sd_add_lone_cause(judge, SD_PATTERN_NONE, furthest(&search));
}
