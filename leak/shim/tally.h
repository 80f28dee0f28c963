// tally.h: counting by site. A busy thread gets a lane of its own and needs no atomic operation.
// Call these only inside SHIM_ENTER.
#pragma once

#include "leak/shim/shim.h"

static inline uint32_t shim_epoch(void) {
  return atomic_load_explicit(&shim_shared->epoch, memory_order_relaxed) % (1 << SD_EPOCH_BITS);
}

static inline shim_holding shim_hold(sd_resource resource, shim_caller caller) {
  return (shim_holding){shim_site(resource, caller), shim_epoch()};
}

void shim_tally_shared(shim_holding holding, int64_t bytes, int32_t count);
// Gives up this thread's own lane, outside SHIM_ENTER. Its counts stay for the next owner to add
// to.
void shim_leave_lane(void);

// The tally of a site in this thread's own lane, with `now` as its young epoch.
static inline sd_tally *shim_own_tally(uint32_t site, uint32_t now) {
  sd_tally *tally = &shim_thread.lane->tallies[site];
  if (SHIM_LIKELY(tally->epoch == now)) return tally;
  shim_thread.lane->touched[site / SD_CHUNK_SITES] = 1;
  tally->old_bytes += tally->young_bytes;
  tally->old_count += tally->young_count;
  tally->young_bytes = 0;
  tally->young_count = 0;
  tally->epoch = now;
  return tally;
}

static inline void shim_tally_own(shim_holding holding, int64_t bytes, int32_t count) {
  uint32_t now = shim_epoch();
  sd_tally *tally = shim_own_tally(holding.site, now);
  *(holding.epoch == now ? &tally->young_bytes : &tally->old_bytes) += (uint64_t)bytes;
  *(holding.epoch == now ? &tally->young_count : &tally->old_count) += (uint32_t)count;
}

// Negative to release.
static inline void shim_tally(shim_holding holding, int64_t bytes, int32_t count) {
  if (SHIM_LIKELY(shim_thread.lane_number)) shim_tally_own(holding, bytes, count);
  else shim_tally_shared(holding, bytes, count);
}
