#include "fuzz/campaign/state.h"

#include <math.h>

#include "fuzz/campaign/folder.h"
#include "fuzz/engine/engine.h"

enum { STATE_BYTES_MAX = 64 << 20 };
static const double history_resolution_s = 0.25;

void sd_shard_state_free(sd_shard_state *state) {
  SD_EACH(lane, &state->lanes) {
    free((*lane)->target);
    free((*lane)->program);
    free((*lane)->history.items);
    free(*lane);
  }
  free(state->lanes.items);
  sd_strings_free(&state->problems);
  *state = (sd_shard_state){0};
}

sd_fuzz_lane *sd_shard_lane(sd_shard_state *state, const char *target, sd_engine_id engine) {
  SD_EACH(lane, &state->lanes) {
    if ((*lane)->engine == engine && strcmp((*lane)->target, target) == 0) return *lane;
  }
  sd_fuzz_lane *lane = sd_alloc(1, sizeof *lane);
  *lane = (sd_fuzz_lane){.target = sd_copy_text(target), .engine = engine};
  return *SD_PUSH(&state->lanes) = lane;
}

static void add_point(sd_fuzz_lane *lane, sd_coverage_point point) {
  __auto_type history = &lane->history;
  if (history->count >= SD_HISTORY_POINTS_MAX) {
    history->count /= 2;
    for (size_t i = 0; i < history->count; i++) history->items[i] = history->items[2 * i];
  }
  *SD_PUSH(history) = point;
}

bool sd_fuzz_lane_note_edges(sd_fuzz_lane *lane, int64_t edges, double campaign_seconds) {
  if (edges <= lane->edges) return false;
  size_t count = lane->history.count;
  if (count > 1 && campaign_seconds - lane->history.items[count - 2].seconds < history_resolution_s)
    lane->history.count--;
  add_point(lane, (sd_coverage_point){campaign_seconds, edges});
  lane->edges = edges;
  lane->last_new_s = campaign_seconds;
  return true;
}

static json_t *rounded(double seconds) { return sd_json_number(round(seconds * 100) / 100); }

json_t *sd_fuzz_lane_to_json(const sd_fuzz_lane *lane) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "target", lane->target);
  sd_json_set_text(json, "engine", sd_engines[lane->engine]->name);
  sd_json_set_text(json, "program", lane->program);
  sd_json_set_integer(json, "runs", lane->runs);
  sd_json_set(json, "engine_seconds", rounded(lane->seconds));
  json_t *seconds = sd_json_set(json, "seconds", json_array());
  json_t *edges = sd_json_set(json, "edges", json_array());
  SD_EACH(point, &lane->history) {
    sd_json_append(seconds, rounded(point->seconds));
    sd_json_append(edges, json_integer(point->edges));
  }
  return json;
}

json_t *sd_shard_state_to_json(const sd_shard_state *state) {
  json_t *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_CAMPAIGN_FORMAT);
  sd_json_set(json, "seconds", rounded(state->seconds));
  sd_json_set(json, "problems", sd_json_strings(sd_strings_argv(&state->problems)));
  json_t *lanes = sd_json_set(json, "lanes", json_array());
  SD_EACH(lane, &state->lanes) sd_json_append(lanes, sd_fuzz_lane_to_json(*lane));
  return json;
}

// Bounded, so that sums over lanes and shards cannot overflow.
static double amount(double value) { return fmin(fmax(value, 0), 1e14); }

static sd_status read_lane(const json_t *json, sd_shard_state *state, sd_error *err) {
  const char *target = sd_json_text(json, "target");
  sd_engine_id engine = sd_engine_named(sd_json_text(json, "engine"));
  if (!target || !*target || *target == '.' || strchr(target, '/') || engine == SD_ENGINE_COUNT)
    return sd_fail(err, SD_INVALID, "a lane does not name its target and engine");
  sd_fuzz_lane *lane = sd_shard_lane(state, target, engine);
  free(lane->program);
  lane->program = sd_copy_text(sd_json_text(json, "program"));
  lane->runs = (int64_t)amount((double)sd_json_integer(json, "runs"));
  lane->seconds = amount(sd_json_real(json, "engine_seconds"));
  const json_t *seconds = json_object_get(json, "seconds"), *edges = json_object_get(json, "edges");
  for (size_t i = 0; i < json_array_size(edges); i++) {
    lane->edges = json_integer_value(json_array_get(edges, i));
    lane->last_new_s = amount(json_number_value(json_array_get(seconds, i)));
    add_point(lane, (sd_coverage_point){lane->last_new_s, lane->edges});
  }
  return SD_OK;
}

sd_status sd_shard_state_from_json(const json_t *json, sd_shard_state *out, sd_error *err) {
  SD_TRY(sd_json_check_format(json, "a shard's state", SD_CAMPAIGN_FORMAT, err));
  out->seconds = amount(sd_json_real(json, "seconds"));
  sd_json_read_strings(json_object_get(json, "problems"), &out->problems);
  const json_t *lanes = json_object_get(json, "lanes");
  for (size_t i = 0; i < json_array_size(lanes); i++)
    SD_TRY(read_lane(json_array_get(lanes, i), out, err));
  return SD_OK;
}

sd_status sd_shard_state_load(const char *shard_path, sd_shard_state *out, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/state.json", shard_path);
  SD_AUTO(json_t) *json = NULL;
  sd_status status = sd_json_load(path, STATE_BYTES_MAX, &json, err);
  if (status != SD_OK) return status == SD_NOT_FOUND ? SD_OK : status;
  return sd_shard_state_from_json(json, out, err) == SD_OK ? SD_OK : sd_wrap(err, "%s", path);
}

sd_status sd_shard_state_save(const char *shard_path, const sd_shard_state *state, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/state.json", shard_path);
  SD_AUTO(json_t) *json = sd_shard_state_to_json(state);
  return sd_json_save(path, json, err);
}
