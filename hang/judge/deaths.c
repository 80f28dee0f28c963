// Which death bears on a wait: that of a process which held the awaited object, or may have.
#include "base/sorted.h"
#include "hang/judge/rules.h"

enum { OBJECTS_MAX = 64 };

static int weight(sd_bearing bearing) {
  if (!bearing.death) return 0;
  return 1 + 4 * sd_died_badly(bearing.death) + 2 * bearing.held_it + !bearing.death->status_known;
}

// Deaths come oldest first, and of two alike the later is taken.
static void consider(sd_bearing *best, sd_bearing other) {
  if (other.death && weight(other) >= weight(*best)) *best = other;
}

static bool holds(const sd_hang_judge *judge, const sd_hang_node *home, uint64_t object) {
  SD_EACH(memory, &home->process->memories) {
    if (memory->object == object) return true;
  }
  return sd_use_of(judge->graph, home, object).key;
}

// A process that died before it could be examined had whatever its parent gave it.
static bool may_have_inherited(const sd_hang_judge *judge, const sd_ended *death,
                               const sd_hang_node *waiter, uint64_t object) {
  const sd_hang_node *parent = sd_graph_process(judge->graph, death->parent);
  if (death->held_known || !parent || sd_is_older(death->ago_s, waiter->process)) return false;
  if (parent->process->fork_server) return parent->process->parent == waiter->process->pid;
  return parent == waiter->home || holds(judge, parent, object);
}

static sd_bearing death_holding(const sd_hang_judge *judge, const sd_hang_node *waiter,
                                uint64_t object) {
  sd_bearing best = {0};
  SD_EACH(death, &judge->snapshot->deaths) {
    bool held = SD_FIND(&death->held, object, object);
    if (held || (object && may_have_inherited(judge, death, waiter, object)))
      consider(&best, (sd_bearing){death, held});
  }
  return best;
}

sd_bearing sd_death_at_end(const sd_hang_judge *judge, const sd_hang_node *node,
                           const sd_descriptor *awaited) {
  return death_holding(judge, node, awaited ? sd_other_end(judge->snapshot, awaited) : 0);
}

bool sd_child_ended_with(const sd_hang_judge *judge, const sd_hang_node *node,
                         const sd_hang_edge *edge) {
  SD_EACH(death, &judge->snapshot->deaths) {
    if (death->parent == edge->to->process->pid &&
        (SD_FIND(&death->held, object, edge->held->object) ||
         may_have_inherited(judge, death, node, edge->held->object)))
      return true;
  }
  return false;
}

sd_bearing sd_death_of_sharer(const sd_hang_judge *judge, const sd_hang_node *node) {
  uint64_t memory = node->thread->wait.memory;
  sd_bearing best = death_holding(judge, node, memory);
  const sd_hang_node *parent = sd_graph_process(judge->graph, node->process->parent);
  if (parent && holds(judge, parent, memory)) consider(&best, death_holding(judge, parent, memory));
  return best;
}

static void consider_wait(const sd_hang_judge *judge, const sd_hang_node *node, sd_bearing *best) {
  const sd_wait *wait = &node->thread->wait;
  if (wait->memory) consider(best, sd_death_of_sharer(judge, node));
  for (size_t i = 0; i < wait->fds.count && i < OBJECTS_MAX; i++)
    consider(best, sd_death_at_end(judge, node,
                                   sd_find_descriptor(node->process, wait->fds.items[i].fd)));
  if (node->thread->activity != SD_SPINNING) return;
  SD_EACH(memory, &node->process->memories)
    consider(best, death_holding(judge, node, memory->object));
}

sd_bearing sd_death_behind(const sd_hang_judge *judge, const sd_hang_node *node) {
  sd_bearing best = {0};
  consider_wait(judge, node, &best);
  if (!sd_waits_on_private_futex(node)) return best;
  SD_EACH_THREAD(other, node->home) {
    if (other - node->leader < OBJECTS_MAX) consider_wait(judge, other, &best);
  }
  return best;
}

sd_bearing sd_death_behind_file(const sd_hang_judge *judge, uint64_t object, double age_s) {
  const double margin_s = 0.5; // a lap is traced a little after the file's age was read
  sd_bearing best = {0};
  SD_EACH(death, &judge->snapshot->deaths) {
    bool held = SD_FIND(&death->held, object, object);
    bool lived_then =
        death->ago_s <= age_s + margin_s && age_s <= death->ago_s + death->lived_s + margin_s;
    bool ended_well = death->status_known && !death->wait_status;
    if (held || (lived_then && !ended_well)) consider(&best, (sd_bearing){death, held});
  }
  return best;
}
