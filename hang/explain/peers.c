// Like processes, grouped by where they are, with the odd ones out first.
#include "hang/explain/explain.h"
#include "hang/explain/words.h"
#include "hang/judge/frames.h"

enum { GROUPS_MAX = 64, GROUPS_SHOWN = 10, PIDS_SHOWN = 4 };

typedef struct group {
  const sd_hang_node *first;
  sd_pids pids;
} group;

static int order_by_size(const void *left, const void *right) {
  const group *a = left, *b = right;
  if (a->pids.count != b->pids.count) return a->pids.count < b->pids.count ? -1 : 1;
  return a->first < b->first ? -1 : 1;
}

static bool belongs(const group *g, const sd_hang_node *leader) {
  return strcmp(g->first->process->name, leader->process->name) == 0 &&
         sd_same_place(g->first->thread, leader->thread);
}

static void add_row(sd_finding *finding, const group *g) {
  SD_AUTO_BUFFER row = {0};
  bool is_one = g->pids.count == 1;
  sd_buffer_printf(&row, is_one ? "pid" : "pids");
  for (size_t i = 0; i < g->pids.count && i < PIDS_SHOWN; i++)
    sd_buffer_printf(&row, "%s %d", i ? "," : "", g->pids.items[i]);
  if (g->pids.count > PIDS_SHOWN)
    sd_buffer_printf(&row, " and %zu more", g->pids.count - PIDS_SHOWN);
  sd_buffer_printf(&row, " (%s) %s in ", g->first->process->name, is_one ? "is" : "are");
  sd_say_call(&row, g->first->thread);
  sd_strings_add(&finding->seen, "%s", sd_buffer_text(&row));
}

void sd_add_peer_table(const sd_graph *graph, sd_finding *finding) {
  group groups[GROUPS_MAX] = {0};
  size_t count = 0, listed = 0, total = graph->snapshot->processes.count;
  SD_EACH_PROCESS(home, graph) {
    if (!home->leader->thread->stack.frames.count) continue;
    size_t at = 0;
    while (at < count && !belongs(&groups[at], home->leader)) at++;
    if (at == GROUPS_MAX) continue;
    if (at == count) groups[count++].first = home->leader;
    *SD_PUSH(&groups[at].pids) = home->process->pid;
  }
  qsort(groups, count, sizeof *groups, order_by_size);
  for (size_t i = 0; i < count; i++) {
    if (i < GROUPS_SHOWN && total > 1) {
      add_row(finding, &groups[i]);
      listed += groups[i].pids.count;
    }
    sd_pids_free(&groups[i].pids);
  }
  if (listed && listed < total)
    sd_strings_add(&finding->seen, "%zu more process%s not listed", total - listed,
                   total - listed == 1 ? " is" : "es are");
}
