#include "leak/judge/growth.h"

void sd_series_add_to(const sd_series *series, sd_measure measure, const sd_axis *axis,
                      double *values) {
  double value = 0;
  for (size_t i = 0, next = 0; i < axis->count; i++) {
    while (next < series->changes.count && series->changes.items[next].sample <= axis->samples[i])
      value = (double)series->changes.items[next++].amount.of[measure];
    values[i] += value;
  }
}

size_t sd_axis_middle(const sd_axis *axis) {
  size_t middle = 0;
  while (middle + 1 < axis->count && 2 * axis->x[middle + 1] <= axis->x[0] + sd_axis_end(axis))
    middle++;
  return middle;
}

#define DEVICE_WORDS(name, saved_name, what, in_bytes, rank)                                       \
  [SD_RESOURCE_##name] = {SD_GROWTH_DEVICE, what, "objects", in_bytes, "created", rank},

const sd_resource_words *sd_words_for(sd_resource resource) {
  static const sd_resource_words words[SD_RESOURCES] = {
      [SD_RESOURCE_HEAP] = {SD_GROWTH_HEAP, "heap", "blocks", true, "allocated", 11},
      [SD_RESOURCE_PYTHON_OBJECTS] = {SD_GROWTH_HEAP, "heap", "blocks", true, "allocated", 11},
      [SD_RESOURCE_MAPPING] = {SD_GROWTH_MAPPING, "mappings", NULL, true, "mapped", 9},
      [SD_RESOURCE_RESERVATION] = {SD_GROWTH_MAPPING, "reserved addresses", NULL, true, "mapped",
                                   9},
      [SD_RESOURCE_FD] = {SD_GROWTH_FD, "descriptors", "descriptors", false, "opened", 8},
      [SD_RESOURCE_THREAD] = {SD_GROWTH_THREAD, "threads, running or unjoined", "threads", false,
                              "started", 5},
      [SD_RESOURCE_PROCESS] = {SD_GROWTH_PROCESS, "processes", "processes", false, "started", 3},
      [SD_RESOURCE_FILE] = {SD_GROWTH_FILE, "temporary files", "files", false, "created", 7},
      [SD_RESOURCE_LIBRARY] = {SD_GROWTH_MAPPING, "loaded code", NULL, true, "loaded", 10},
      [SD_RESOURCE_TASK] = {SD_GROWTH_THREAD, "running threads", "threads", false, "started", 6},
      [SD_RESOURCE_TREE] = {SD_GROWTH_PROCESS, "processes in its tree", "processes", false,
                            "started", 4},
      [SD_RESOURCE_RESIDENT] = {SD_GROWTH_HEAP, "resident memory", NULL, true, "allocated", 12},
      [SD_RESOURCE_MAPPED] = {SD_GROWTH_MAPPING, "mappings", NULL, true, "mapped", 10},
      SD_DEVICE_RESOURCES(DEVICE_WORDS)};
  return &words[resource];
}

static bool adds_to(const sd_growth *growth, const sd_growths *all, size_t cause) {
  return growth->cause == cause && !growth->is_side_effect &&
         growth->in_bytes == all->items[cause].in_bytes;
}

double sd_cause_rate(const sd_growths *growths, size_t cause, const sd_lifetime *holder) {
  const sd_lifetime *lead = growths->items[cause].holder;
  double sum = 0;
  SD_EACH(growth, growths) {
    // Workers that follow one another do not grow at the same time.
    bool is_beside_lead = growth->holder->first_sample < lead->last_sample &&
                          lead->first_sample < growth->holder->last_sample;
    if (adds_to(growth, growths, cause) && (holder ? growth->holder == holder : is_beside_lead))
      sum += sd_growth_rate(growth);
  }
  return sd_per_period(&growths->items[cause].axis, sum);
}

sd_holders sd_cause_holders(const sd_growths *growths, size_t cause) {
  sd_holders holders = {0};
  SD_EACH(growth, growths) {
    bool is_new = adds_to(growth, growths, cause);
    for (size_t i = 0; is_new && i < holders.count; i++)
      is_new = holders.items[i] != growth->holder;
    if (is_new) *SD_PUSH(&holders) = growth->holder;
  }
  return holders;
}

static int compare_shares(const void *a, const void *b) {
  const sd_share *first = a, *second = b;
  if (first->rate != second->rate) return first->rate > second->rate ? -1 : 1;
  return (first->series->stack > second->series->stack) -
         (first->series->stack < second->series->stack);
}

void sd_growth_sort_shares(sd_growth *growth) {
  if (growth->shares.count > 1)
    qsort(growth->shares.items, growth->shares.count, sizeof(sd_share), compare_shares);
}

double *sd_growth_values(const sd_growth *growth, sd_measure measure) {
  double *values = sd_alloc(growth->axis.count, sizeof *values);
  SD_EACH(share, &growth->shares) sd_series_add_to(share->series, measure, &growth->axis, values);
  return values;
}

void sd_growth_free(sd_growth *growth) {
  free(growth->shares.items);
  sd_stack_free(&growth->stack);
}

void sd_growths_free(sd_growths *growths) {
  SD_EACH(growth, growths) sd_growth_free(growth);
  free(growths->items);
}
