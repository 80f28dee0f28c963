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

// Negative to release.
static inline void shim_tally(shim_holding holding, int64_t bytes, int32_t count) {
  if (!SHIM_LIKELY(shim_thread.lane_number)) {
    shim_tally_shared(holding, bytes, count);
    return;
  }
  sd_tally *tally = &shim_thread.lane->tallies[holding.site];
  uint32_t now = shim_epoch();
  if (!SHIM_LIKELY(tally->epoch == now)) {
    shim_thread.lane->touched[holding.site / SD_CHUNK_SITES] = 1;
    tally->old_bytes += tally->young_bytes;
    tally->old_count += tally->young_count;
    tally->young_bytes = 0;
    tally->young_count = 0;
    tally->epoch = now;
  }
  *(holding.epoch == now ? &tally->young_bytes : &tally->old_bytes) += (uint64_t)bytes;
  *(holding.epoch == now ? &tally->young_count : &tally->old_count) += (uint32_t)count;
}
