// Makes the history stand on its own, without the memory that is shared with the shim.
#include "leak/census/internal.h"

// Most of a large program's series never change after its start.
static void drop_settled_series(sd_history *history) {
  size_t marks = 0, first_mark = 0;
  for (size_t i = history->samples.count; i-- > 0;) {
    marks += history->samples.items[i].at_mark;
    if (history->samples.items[i].at_mark) first_mark = i;
  }
  size_t start = marks >= SD_TRIALS_MIN ? first_mark : 0;
  SD_EACH(each, &history->lifetimes) {
    size_t counted_from = (*each)->first_sample + 1;
    sd_lifetime_drop_settled(*each, counted_from > start ? counted_from : start);
  }
}

static int compare_ids(const void *a, const void *b) {
  return (*(const uint32_t *)a > *(const uint32_t *)b) -
         (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void copy_calls(sd_census *census) {
  sd_history *history = &census->history;
  SD_AUTO_IDS used = {0};
  SD_EACH(lifetime, &history->lifetimes) {
    SD_EACH(series, &(*lifetime)->series) {
      if ((*series)->stack) *SD_PUSH(&used) = (*series)->stack;
      if ((*series)->via) *SD_PUSH(&used) = (*series)->via;
    }
  }
  if (!used.count) return;
  qsort(used.items, used.count, sizeof *used.items, compare_ids);
  SD_CLEANUP(sd_site_names_close) sd_stack_source sites = sd_site_names_open(census->shared);
  SD_EACH(id, &used) {
    if (id > used.items && *id == id[-1]) continue;
    size_t count;
    const uint32_t *calls = sites.calls(sites.context, *id, &count);
    sd_history_add_stack(history, *id, calls, count);
  }
}

const sd_history *sd_census_finish(sd_census *census, sd_report *report) {
  sd_census_forget_processes(census);
  sd_counters_free(&census->tree);
  sd_read_machine_limits(&census->history);
  drop_settled_series(&census->history);
  copy_calls(census);
  sd_report_gaps(census, report);
  return &census->history;
}

void sd_census_name_stacks(sd_census *census, const sd_ids *stacks) {
  SD_CLEANUP(sd_site_names_close) sd_stack_source sites = sd_site_names_open(census->shared);
  SD_EACH(id, stacks) {
    sd_history_stack *stack = sd_history_find_stack(&census->history, *id);
    if (!stack || stack->frames.count) continue;
    SD_AUTO_STACK names = sites.resolve(sites.context, *id);
    sd_history_name_stack(&census->history, stack, &names);
  }
}
