// What all findings have: the chain, the stacks, the graph and the fingerprint.
#include "hang/explain/explain.h"

#include <inttypes.h>

#include "hang/explain/words.h"
#include "hang/judge/search.h"

enum {
  LINKS_SHOWN = 24,
  BYSTANDERS_SHOWN = 16,
  LISTENERS_SHOWN = 4,
  PROCESSES_READ = 32,
  FINGERPRINT_DEPTH = 2
};

static void add_member(const sd_hang_node *node, sd_pids *pids, sd_pids *tids) {
  if (!sd_pids_contain(pids, node->process->pid)) {
    if (pids->count >= PROCESSES_READ) return;
    *SD_PUSH(pids) = node->process->pid;
  }
  *SD_PUSH(tids) = node->thread->tid;
}

void sd_cause_members(const sd_diagnosis *diagnosis, const sd_cause *cause, sd_pids *pids,
                      sd_pids *tids) {
  add_member(cause->key.node, pids, tids);
  SD_EACH(link, &cause->chain) add_member(link->node, pids, tids);
  SD_EACH(link, &cause->lead_in) add_member(link->node, pids, tids);
  SD_EACH(lost, &cause->key.node->process->lost) {
    const sd_hang_node *node = sd_graph_thread(&diagnosis->graph, lost->tid);
    if (node) add_member(node, pids, tids);
  }
  for (size_t i = 0; i < cause->bystanders.count && tids->count < 4 * PROCESSES_READ; i++)
    add_member(cause->bystanders.items[i].node, pids, tids);
}

static void add_stack(sd_finding *finding, const sd_snapshot *snapshot, sd_hang_link link,
                      const char *role) {
  sd_stack stack = link.node->thread->stack;
  if (stack.frames.count == 0) return;
  stack.pid = link.node->process->pid;
  stack.tid = link.node->thread->tid;
  SD_AUTO_BUFFER title = {0};
  sd_buffer_printf(&title, "%s", role);
  sd_say_wait(&title, snapshot, link);
  sd_finding_add_stack(finding, &stack, sd_buffer_text(&title));
}

static bool same_frames(const sd_stack *a, const sd_stack *b) {
  if (a->frames.count != b->frames.count) return false;
  for (size_t i = 0; i < a->frames.count; i++) {
    const sd_frame *left = &a->frames.items[i], *right = &b->frames.items[i];
    if (left->offset != right->offset || left->line != right->line) return false;
  }
  return true;
}

static bool shows_frames(const sd_finding *finding, size_t first, const sd_hang_node *node) {
  for (size_t i = first; i < finding->stacks.count; i++)
    if (same_frames(&finding->stacks.items[i], &node->thread->stack)) return true;
  return false;
}

static void add_line(sd_strings *lines, const sd_snapshot *snapshot, sd_hang_link link) {
  SD_AUTO_BUFFER line = {0};
  sd_say_link(&line, snapshot, link);
  sd_strings_add(lines, "%s", sd_buffer_text(&line));
}

static void add_chain(sd_finding *finding, const sd_snapshot *snapshot, const sd_chain *chain) {
  for (size_t i = 0; i < chain->count; i++) {
    if (i < LINKS_SHOWN || i + 1 == chain->count) {
      add_line(&finding->chain, snapshot, chain->items[i]);
      add_stack(finding, snapshot, chain->items[i], "");
    } else if (i == LINKS_SHOWN) {
      sd_strings_add(&finding->chain, "and so on, through %zu more", chain->count - i - 1);
    }
  }
}

static void add_lost_threads(sd_finding *finding, const sd_graph *graph, const sd_cause *cause) {
  size_t first = finding->stacks.count;
  SD_EACH(lost, &cause->culprit->lost) {
    const sd_hang_node *node = sd_graph_thread(graph, lost->tid);
    if (node && !shows_frames(finding, first, node))
      add_stack(finding, graph->snapshot, (sd_hang_link){node},
                "lost in the fork; in the parent it ");
  }
}

static void add_bystanders(sd_finding *finding, const sd_snapshot *snapshot,
                           const sd_cause *cause) {
  size_t first = finding->stacks.count, count = cause->bystanders.count;
  SD_AUTO_BUFFER places = {0};
  SD_EACH(link, &cause->bystanders) {
    const sd_stack *stack = &link->node->thread->stack;
    if (finding->stacks.count - first == BYSTANDERS_SHOWN) break;
    if (!stack->frames.count || shows_frames(finding, first, link->node)) continue;
    add_stack(finding, snapshot, *link, "bystander that ");
    SD_AUTO_FREE char *place = sd_frame_describe(sd_stack_own_frame(&link->node->thread->stack));
    if (places.size < 120 && !strstr(sd_buffer_text(&places), place))
      sd_buffer_printf(&places, "%s%s", places.size ? ", " : ", as in ", place);
  }
  if (count)
    sd_strings_add(&finding->seen, "%zu other thread%s by%s", count,
                   count == 1 ? " stands" : "s stand", sd_buffer_text(&places));
}

static void draw_link(sd_picture *graph, const sd_snapshot *snapshot, const sd_cause *cause,
                      sd_hang_link link) {
  SD_AUTO_BUFFER wait = {0};
  sd_say_wait(&wait, snapshot, link);
  sd_picture_node node = {.id = (int64_t)graph->nodes.count,
                          .pid = link.node->process->pid,
                          .tid = link.node->thread->tid,
                          .name = sd_copy_text(link.node->process->name),
                          .where = sd_frame_describe(sd_stack_own_frame(&link.node->thread->stack)),
                          .wait = sd_copy_text(sd_buffer_text(&wait)),
                          .culprit = link.node->process == cause->culprit};
  *SD_PUSH(&graph->nodes) = node;
}

static void draw_edge(sd_picture *graph, size_t from, size_t to, bool ring) {
  *SD_PUSH(&graph->edges) = (sd_picture_edge){.from = (int64_t)from,
                                              .to = (int64_t)to,
                                              .label = sd_copy_text(graph->nodes.items[from].wait),
                                              .ring = ring};
}

// The index of the link that `link` waits for, or `links->count`.
static size_t awaited_link(const sd_graph *waits, const sd_chain *links, sd_hang_link link) {
  for (size_t at = 0; at < links->count; at++) {
    SD_EACH(edge, &link.node->edges) {
      bool chosen =
          link.edge ? edge == link.edge
                    : edge->kind != SD_EDGE_SIGNAL && edge->kind != SD_EDGE_MEMORY && !edge->spare;
      const sd_hang_node *other = links->items[at].node;
      if (chosen &&
          (sd_partner(waits, edge) == other || (edge->to == other->home && other != link.node)))
        return at;
    }
  }
  return links->count;
}

static void draw(sd_picture *graph, const sd_graph *waits, const sd_cause *cause) {
  const sd_snapshot *snapshot = waits->snapshot;
  sd_chain links = {0};
  SD_EACH(link, &cause->lead_in) *SD_PUSH(&links) = *link;
  SD_EACH(link, &cause->chain) *SD_PUSH(&links) = *link;
  SD_EACH(link, &links) draw_link(graph, snapshot, cause, *link);
  if (links.count == 0) return;
  size_t last = links.count - 1;
  size_t back = cause->ring ? cause->lead_in.count : awaited_link(waits, &links, links.items[last]);
  for (size_t i = 0; i < last; i++) draw_edge(graph, i, i + 1, back <= i);
  if (back <= last) draw_edge(graph, last, back, true);
  free(links.items);
}

// A Python thread that runs is on another line each time that it is seen.
static void add_place(sd_finding *finding, const sd_thread *thread) {
  SD_AUTO_STACK stack = sd_stack_copy(&thread->stack);
  const sd_frame *users = sd_stack_user_frame(&stack);
  SD_EACH(frame, &stack.frames) {
    if (thread->activity != SD_RUNNING || !frame->python) continue;
    frame->line = (int)(frame->line_hash = 0);
    if (frame == users) break;
  }
  sd_fingerprint_add_stack(finding, &stack, FINGERPRINT_DEPTH);
}

bool sd_repeats_earlier_stack(const sd_chain *chain, size_t index) {
  const sd_stack *stack = &chain->items[index].node->thread->stack;
  for (size_t before = 0; before < index; before++)
    if (same_frames(&chain->items[before].node->thread->stack, stack)) return true;
  return false;
}

static void add_fingerprint(sd_finding *finding, const sd_cause *cause) {
  // How many threads are caught in the same place varies from run to run.
  for (size_t i = 0; i < cause->chain.count && i < LINKS_SHOWN; i++)
    if (!sd_repeats_earlier_stack(&cause->chain, i))
      add_place(finding, cause->chain.items[i].node->thread);
  if (!cause->key.node->thread->stack.frames.count)
    sd_fingerprint_add(finding, cause->culprit->name);
  sd_add_former_hang_fingerprints(finding, cause);
}

// Often the one sign that a server's accepting thread has died.
static void add_deaf_listeners(sd_finding *finding, const sd_graph *graph) {
  const size_t end = finding->seen.count + LISTENERS_SHOWN;
  SD_EACH_PROCESS(home, graph) {
    SD_EACH(descriptor, &home->process->descriptors) {
      const sd_socket *socket = sd_socket_of(graph->snapshot, descriptor);
      if (!socket || !socket->listening || !socket->unread ||
          sd_waiter_on(graph, home, socket->inode) || finding->seen.count == end)
        continue;
      sd_strings_add(&finding->seen,
                     "pid %d (%s) listens on %s, where %" PRIu64
                     " connection%s, but none of its threads accepts",
                     home->process->pid, home->process->name, socket->local, socket->unread,
                     socket->unread == 1 ? " waits" : "s wait");
    }
  }
}

sd_finding *sd_explain_cause(const sd_diagnosis *diagnosis, const sd_cause *cause, sd_level level) {
  const sd_snapshot *snapshot = diagnosis->graph.snapshot;
  sd_finding *finding = sd_finding_new(sd_hang_kind_name(cause->kind), level, cause->certainty);
  finding->culprit_pid = cause->culprit->pid;
  finding->culprit_name = sd_copy_text(cause->culprit->name);
  add_chain(finding, snapshot, &cause->lead_in);
  add_chain(finding, snapshot, &cause->chain);
  sd_tell_story(&diagnosis->graph, cause, finding);
  if (!finding->cause.seen || cause->pattern == SD_PATTERN_PEERS_DISAGREE)
    sd_add_peer_table(&diagnosis->graph, finding);
  if (cause->kind == SD_FORK_LOST_THREADS || cause->kind == SD_ORPHANED_LOCK)
    add_lost_threads(finding, &diagnosis->graph, cause);
  if (cause->kind != SD_HELD_OPEN) add_deaf_listeners(finding, &diagnosis->graph);
  add_bystanders(finding, snapshot, cause);
  add_fingerprint(finding, cause);
  sd_json_set(finding->details, "quiet_s", sd_json_number(cause->quiet_s));
  draw(&finding->graph, &diagnosis->graph, cause);
  return finding;
}

void sd_explain_causes(const sd_diagnosis *diagnosis, sd_level level, sd_report *report) {
  SD_EACH(cause, &diagnosis->causes) {
    SD_AUTO(sd_finding) *finding = sd_explain_cause(diagnosis, cause, level);
    sd_finding *same = sd_report_find(report, finding->fingerprint);
    if (same) sd_strings_add(&same->seen, "the same again: %s", finding->summary);
    else sd_report_add(report, SD_MOVE(finding));
  }
}

void sd_describe_threads(const sd_diagnosis *diagnosis, sd_finding *finding) {
  const sd_graph *graph = &diagnosis->graph;
  size_t first = finding->stacks.count, shown = 0;
  for (size_t i = 0; i < graph->thread_count && shown < LINKS_SHOWN; i++) {
    const sd_hang_node *node = &graph->nodes[i];
    if (node->thread->stack.frames.count && shows_frames(finding, first, node)) continue;
    add_line(&finding->seen, graph->snapshot, (sd_hang_link){node});
    add_stack(finding, graph->snapshot, (sd_hang_link){node}, "");
    shown++;
  }
  add_deaf_listeners(finding, graph);
}
