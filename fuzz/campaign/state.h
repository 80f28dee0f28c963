// state.h: what a shard has done over all its runs, as plain data.
#pragma once

#include "base/json.h"
#include "fuzz/engine/subject.h"

enum { SD_HISTORY_POINTS_MAX = 200 };

typedef struct sd_coverage_point {
  double seconds; // of the campaign
  int64_t edges;
} sd_coverage_point;

// One target under one engine. Engines count edges differently.
typedef struct sd_fuzz_lane {
  char *target;
  char *program; // of a user's own, or NULL
  sd_engine_id engine;
  int64_t runs, edges;
  double seconds;    // in its engine
  double last_new_s; // when, in the campaign, it last reached new code
  SD_LIST(sd_coverage_point) history;
} sd_fuzz_lane;

// Owns what it holds. Lanes keep their addresses.
typedef struct sd_shard_state {
  double seconds;
  SD_LIST(sd_fuzz_lane *) lanes;
  sd_strings problems; // of the latest run; any one rules out a clean verdict
} sd_shard_state;

void sd_shard_state_free(sd_shard_state *state);
#define SD_AUTO_SHARD_STATE SD_CLEANUP(sd_shard_state_free) sd_shard_state

// Adds the lane if it is new.
sd_fuzz_lane *sd_shard_lane(sd_shard_state *state, const char *target, sd_engine_id engine);
// Whether that is more than it had reached. The history is thinned to stay within its limit.
bool sd_fuzz_lane_note_edges(sd_fuzz_lane *lane, int64_t edges, double campaign_seconds);
json_t *sd_fuzz_lane_to_json(const sd_fuzz_lane *lane);

json_t *sd_shard_state_to_json(const sd_shard_state *state);
SD_MUST_USE sd_status sd_shard_state_from_json(const json_t *json, sd_shard_state *out,
                                               sd_error *err);
// A shard that has saved nothing yet has an empty state.
SD_MUST_USE sd_status sd_shard_state_load(const char *shard_path, sd_shard_state *out,
                                          sd_error *err);
SD_MUST_USE sd_status sd_shard_state_save(const char *shard_path, const sd_shard_state *state,
                                          sd_error *err);
