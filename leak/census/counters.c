#include "leak/census/internal.h"

sd_counter *sd_counter_of(sd_member *process, sd_counter_key key) {
  sd_counter *counter = NULL;
  unsigned hash = (key.stack * 0x9e3779b1U) ^ (key.via * 31 + key.resource);
  HASH_FIND_BYHASHVALUE(hh, process->counters, &key, sizeof key, hash, counter);
  if (counter) return counter;
  counter = sd_alloc(1, sizeof *counter);
  counter->key = key;
  counter->series = sd_lifetime_add_series(process->lifetime, (sd_resource)key.resource, key.stack);
  counter->series->type = key.type;
  counter->series->via = key.via;
  HASH_ADD_BYHASHVALUE(hh, process->counters, key, sizeof key, hash, counter);
  return counter;
}

void sd_counters_commit(sd_member *process, size_t sample, sd_amount totals[SD_RESOURCES]) {
  for (sd_counter *counter = process->counters; counter; counter = counter->hh.next) {
    sd_series_record(counter->series, sample, counter->amount);
    for (int i = 0; i < SD_MEASURES; i++)
      totals[counter->key.resource].of[i] += counter->amount.of[i];
    counter->amount = (sd_amount){{0}};
  }
}

void sd_counters_repeat(sd_member *process, sd_resource resource) {
  for (sd_counter *counter = process->counters; counter; counter = counter->hh.next)
    if (counter->key.resource == resource) counter->amount = sd_series_latest(counter->series);
}

void sd_counters_free(sd_member *process) {
  free(process->site_counters.items);
  memset(&process->site_counters, 0, sizeof process->site_counters);
  sd_counter *counter = process->counters;
  HASH_CLEAR(hh, process->counters);
  while (counter) {
    sd_counter *next = counter->hh.next;
    free(counter);
    counter = next;
  }
}
