#include "leak/shim/tally.h"

#include "leak/shim/stack_cache.h"

// Most threads of a large program are idle, and must not use up the lanes.
enum { USES_BEFORE_OWN_LANE = 512 };

static void take_lane(void) {
  shim_thread.shared_uses = 0;
  for (uint32_t number = 1; number < SD_LANES && !shim_thread.exiting; number++) {
    if (atomic_flag_test_and_set(&shim_process->lane_taken[number])) continue;
    shim_process->owner->lanes_used |= 1U << number;
    shim_thread.stack_cache = shim_new_stack_cache(number);
    shim_thread.lane = &shim_process->slot->lanes[number];
    shim_thread.lane_number = number;
    shim_process->guards[number].user = &shim_thread;
    shim_thread.own_guard = &shim_process->guards[number];
    shim_watch_thread_end();
    return;
  }
}

void shim_leave_lane(void) {
  uint32_t number = shim_thread.lane_number;
  shim_thread.exiting = true;
  shim_thread.own_guard = NULL;
  shim_thread.lane_number = 0;
  shim_thread.stack_cache = NULL;
  shim_thread.lane = &shim_process->slot->lanes[0];
  if (number) atomic_flag_clear(&shim_process->lane_taken[number]);
}

#define ADD(field, value) __atomic_fetch_add(field, value, __ATOMIC_RELAXED)
#define SWAP(field, value) __atomic_exchange_n(field, value, __ATOMIC_RELAXED)

void shim_tally_shared(shim_holding holding, int64_t bytes, int32_t count) {
  sd_lane *lane = &shim_process->slot->lanes[0];
  sd_tally *tally = &lane->tallies[holding.site];
  uint32_t now = shim_epoch();
  if (__atomic_load_n(&tally->epoch, __ATOMIC_RELAXED) != now && SWAP(&tally->epoch, now) != now) {
    lane->touched[holding.site / SD_CHUNK_SITES] = 1;
    ADD(&tally->old_bytes, SWAP(&tally->young_bytes, 0));
    ADD(&tally->old_count, SWAP(&tally->young_count, 0));
  }
  ADD(holding.epoch == now ? &tally->young_bytes : &tally->old_bytes, (uint64_t)bytes);
  ADD(holding.epoch == now ? &tally->young_count : &tally->old_count, (uint32_t)count);
  if (++shim_thread.shared_uses == USES_BEFORE_OWN_LANE) take_lane();
}
