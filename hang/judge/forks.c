// A forked child that waits for threads which only an ancestor has. That a fork lost threads is no
// evidence by itself: one of them must have something to do with this wait.
#include "hang/judge/frames.h"
#include "hang/judge/rules.h"

enum { LOST_EXAMINED = 64 };

typedef enum tie { NO_TIE, POSSIBLE_TIE, SEEN_TIE } tie;

// A pipe or eventfd between threads: the child and the parent that waits for its exit both still
// have both ends, and nobody else has either.
static bool reads_notice_of_threads(const sd_hang_judge *judge, const sd_hang_node *node) {
  const sd_hang_node *parent = node->home->exit_waiter;
  if (node->thread->wait.fds.count != 1 || !parent || sd_may_be_idle(node) ||
      sd_library_frame(node->thread, SD_IN_PROCESS_QUEUE))
    return false;
  bool own = false, parents = false;
  SD_EACH(edge, &node->edges) {
    if (edge->kind != SD_EDGE_CHANNEL) continue;
    if (edge->writes || edge->held->kind == SD_FD_SOCKET) return false;
    if (edge->to == node->home) own = true;
    else if (edge->to != parent->home) return false;
    else parents = sd_use_of(judge->graph, edge->to, edge->held->object).readable;
  }
  return own && parents;
}

static bool waits_for_own_threads(const sd_hang_judge *judge, const sd_hang_node *node) {
  if (node->thread->activity == SD_SPINNING) return true;
  if (sd_waits_for(node->thread, SD_WAIT_DESCRIPTORS)) return reads_notice_of_threads(judge, node);
  return sd_waits_on_private_futex(node) ||
         (sd_waits_for(node->thread, SD_WAIT_JOIN) && node->process->threads.count == 1);
}

// Had the fork kept it, it would be asleep in the child just as it is in the parent.
static bool would_have_slept_on(const sd_hang_node *original) {
  const sd_thread *thread = original->thread;
  if (thread->activity != SD_BLOCKED || thread->wait.timed) return false;
  return thread->wait.kind == SD_WAIT_SIGNAL || sd_waits_on_private_futex(original);
}

// These waits are for some other thread by their nature, whatever object they use.
static bool needs_a_thread(const sd_thread *thread) {
  return thread->activity == SD_SPINNING || thread->wait.kind == SD_WAIT_JOIN ||
         thread->wait.kind == SD_WAIT_BARRIER || thread->wait.kind == SD_WAIT_OPENMP;
}

static tie tie_to(const sd_hang_judge *judge, const sd_hang_node *node,
                  const sd_lost_thread *lost) {
  const sd_thread *thread = node->thread;
  const sd_hang_node *original = lost->tid ? sd_graph_thread(judge->graph, lost->tid) : NULL;
  bool on_futex = sd_waits_on_private_futex(node);
  if (lost->was_woken ||
      (original && on_futex && original->thread->wait.address == thread->wait.address))
    return SEEN_TIE;
  bool in_its_library = original && sd_share_library(thread, original->thread);
  if (needs_a_thread(thread)) return in_its_library ? SEEN_TIE : POSSIBLE_TIE;
  if (in_its_library) return POSSIBLE_TIE;
  // It may have held the lock at the fork, whatever it does now.
  if (thread->wait.kind == SD_WAIT_PYTHON_LOCK) return POSSIBLE_TIE;
  if (original && would_have_slept_on(original)) return NO_TIE;
  // A local variable of the waiting call is younger than the fork, so no lost thread knows of it.
  bool is_python = sd_find_frame(thread, true, 1, "*", "*");
  if (thread->wait.on_stack || (is_python && !original)) return NO_TIE;
  return !original || sd_share_native_code(thread, original->thread) ? POSSIBLE_TIE : NO_TIE;
}

bool sd_find_lost_threads(const sd_hang_judge *judge, const sd_search *below) {
  SD_EACH(visit, &below->visits) {
    const sd_hang_node *node = visit->node;
    const sd_hang_process *child = node->process;
    bool is_needed = node == node->leader || (visit->edge && visit->edge->kind == SD_EDGE_OWNER);
    if (!child->lost.count || !is_needed || node->home->listens ||
        !waits_for_own_threads(judge, node))
      continue;
    bool is_seen = false, is_possible = false;
    for (size_t i = 0; i < child->lost.count && i < LOST_EXAMINED; i++) {
      tie found = tie_to(judge, node, &child->lost.items[i]);
      is_seen |= found == SEEN_TIE;
      is_possible |= found == POSSIBLE_TIE;
    }
    if (!is_seen && !is_possible) continue;
    sd_add_lone_cause(judge, SD_PATTERN_LOST_THREADS, node)->is_seen = is_seen;
    return true;
  }
  return false;
}
