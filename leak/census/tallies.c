// Reads what the shim has counted in a process: heap, mappings, threads and OpenCL objects.
#include "leak/census/internal.h"

typedef struct site_sum {
  uint64_t bytes, old_bytes;
  uint32_t count, old_count;
  uint64_t block;
} site_sum;

static void add_tally(site_sum *sum, const volatile sd_tally *tally, uint32_t epoch) {
  if (!tally->epoch) return;
  // Read in this order, a tally that is being aged shows too much, which the verdict forgives.
  uint64_t young_bytes = tally->young_bytes;
  uint32_t young_count = tally->young_count;
  bool young_is_old = tally->epoch != epoch;
  uint64_t old_bytes = tally->old_bytes;
  uint32_t old_count = tally->old_count;
  sum->bytes += old_bytes + young_bytes;
  sum->count += old_count + young_count;
  sum->old_bytes += old_bytes + (young_is_old ? young_bytes : 0);
  sum->old_count += old_count + (young_is_old ? young_count : 0);
  if (!sum->block || !young_is_old) sum->block = tally->last_block;
}

// A few looks at a site that keeps growing are enough to learn what its blocks point to.
// The first comes early, since a table that doubles rises only a few times in a whole run.
static void probe_if_growing(sd_census *census, const sd_member *process, sd_counter *counter,
                             uint64_t block) {
  if (counter->amount.of[SD_BYTES] <= sd_series_latest(counter->series).of[SD_BYTES]) return;
  unsigned rises = ++counter->rises;
  uint64_t earlier = counter->last_block;
  counter->last_block = block;
  if (rises < 2 || (rises & (rises - 1)) || census->probes_left <= 0) return;
  census->probes_left--;
  sd_probe_block(census, process, block, counter->series);
  // The newest may still be empty, or waiting on one of Python's free lists.
  if (earlier != block) sd_probe_block(census, process, earlier, counter->series);
}

// A large program holds blocks from 100,000 sites, so each is looked up only once.
static sd_counter *counter_of_site(const sd_census *census, sd_member *process, uint32_t site) {
  while (process->site_counters.count <= site) *SD_PUSH(&process->site_counters) = NULL;
  sd_counter **counter = &process->site_counters.items[site];
  if (*counter) return *counter;
  sd_counter_key key = {.resource = sd_site_resource(census->shared, site),
                        .stack = sd_site_stack(census->shared, site)};
  return *counter = key.resource == SD_RESOURCES ? NULL : sd_counter_of(process, key);
}

static void count_site(sd_census *census, sd_member *process, uint32_t site, const site_sum *sum) {
  sd_counter *counter = counter_of_site(census, process, site);
  if (!counter) return;
  sd_resource resource = counter->key.resource;
  counter->amount.of[SD_BYTES] += (int64_t)sum->bytes;
  counter->amount.of[SD_OLD_BYTES] += (int64_t)sum->old_bytes;
  counter->amount.of[SD_ITEMS] += (int32_t)sum->count;
  counter->amount.of[SD_OLD_ITEMS] += (int32_t)sum->old_count;
  if (resource == SD_RESOURCE_HEAP || resource == SD_RESOURCE_PYTHON_OBJECTS)
    probe_if_growing(census, process, counter, sum->block);
}

static void count_chunk(sd_census *census, sd_member *process, const sd_slot *slot,
                        uint32_t chunk) {
  site_sum sums[SD_CHUNK_SITES];
  uint32_t first = chunk * SD_CHUNK_SITES, epoch = census->shared->epoch;
  bool touched = false;
  uint32_t lanes_used = census->shared->owners[process->slot].lanes_used;
  for (const sd_lane *lane = slot->lanes; lane < slot->lanes + SD_LANES; lane++) {
    if (!(lanes_used >> (lane - slot->lanes) & 1) || !lane->touched[chunk]) continue;
    if (!touched) memset(sums, 0, sizeof sums);
    touched = true;
    for (uint32_t i = 0; i < SD_CHUNK_SITES; i++)
      add_tally(&sums[i], &lane->tallies[first + i], epoch);
  }
  for (uint32_t i = 0; touched && i < SD_CHUNK_SITES; i++)
    if (sums[i].bytes || sums[i].count) count_site(census, process, first + i, &sums[i]);
}

void sd_count_tallies(sd_census *census, sd_member *process) {
  const sd_slot *slot = sd_census_slot(census, process);
  if (!slot) return;
  uint32_t sites = census->shared->sites_used;
  for (uint32_t chunk = 0; chunk < SD_SITES / SD_CHUNK_SITES && chunk * SD_CHUNK_SITES < sites;
       chunk++)
    count_chunk(census, process, slot, chunk);
}
