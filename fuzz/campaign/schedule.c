#include "fuzz/campaign/schedule.h"

#include <math.h>

// A program of operations runs some fifty times slower than a parser, and has more to get wrong.
static const double sequence_weight = 8, productive_weight = 2;
static const double turn_s_min = 1, first_turn_s_max = 30, turn_s_max = 600, useful_s_min = 0.5;

static double clamp(double value, double low, double high) { return fmin(fmax(value, low), high); }

sd_schedule sd_schedule_new(const sd_subjects *subjects, sd_shard_state *state, double seconds,
                            int jobs, int shard) {
  sd_schedule schedule = {0};
  for (sd_engine_id engine = 0; engine < SD_ENGINE_COUNT; engine++) {
    SD_EACH(subject, subjects) {
      if (!subject->programs[engine]) continue;
      sd_fuzz_lane *lane = sd_shard_lane(state, subject->name, engine);
      if (!subject->is_installed) sd_set_text(&lane->program, "%s", subject->programs[engine]);
      *SD_PUSH(&schedule.entries) = (sd_schedule_entry){.subject = subject, .lane = lane};
    }
  }
  size_t count = schedule.entries.count;
  double share_s = seconds * jobs / (double)count;
  // With a core for each, and no second engine to exchange with, nothing calls for a restart.
  bool never_restarts = count <= (size_t)jobs && count == subjects->count;
  schedule.turn_s_max = never_restarts ? turn_s_max : clamp(2 * share_s, 4, turn_s_max);
  SD_EACH(entry, &schedule.entries) {
    entry->turn_s = never_restarts ? turn_s_max : clamp(share_s / 8, turn_s_min, first_turn_s_max);
  }
  schedule.first = (size_t)(shard - 1) * (size_t)jobs;
  return schedule;
}

void sd_schedule_free(sd_schedule *schedule) {
  free(schedule->entries.items);
  *schedule = (sd_schedule){0};
}

static double finish_time(const sd_schedule_entry *entry) {
  double weight = (entry->subject->is_sequence ? sequence_weight : 1) *
                  (entry->was_productive ? productive_weight : 1);
  // Until each has had a turn, nobody knows which are productive.
  if (!entry->turns) weight *= productive_weight;
  return (entry->charged_s + entry->turn_s) / weight;
}

static bool has_had_turn(const sd_schedule *schedule, const sd_subject *subject) {
  SD_EACH(entry, &schedule->entries) {
    if (entry->subject == subject && entry->turns) return true;
  }
  return false;
}

sd_schedule_entry *sd_schedule_next(sd_schedule *schedule, double seconds_left, double *turn_s) {
  bool is_last_call = seconds_left < useful_s_min;
  sd_schedule_entry *best = NULL;
  for (size_t i = 0; i < schedule->entries.count; i++) {
    sd_schedule_entry *entry =
        &schedule->entries.items[(schedule->first + i) % schedule->entries.count];
    if (entry->is_broken || (is_last_call && has_had_turn(schedule, entry->subject))) continue;
    if (!best || finish_time(entry) < finish_time(best)) best = entry;
  }
  if (!best) return NULL;
  *turn_s = clamp(seconds_left, 0, best->turn_s);
  best->charged_s += *turn_s;
  best->turns++;
  return best;
}

void sd_schedule_end_turn(const sd_schedule *schedule, sd_schedule_entry *entry, double planned_s,
                          double used_s, bool was_productive) {
  // One that fails at once is charged in full, so that it cannot starve the others.
  entry->charged_s += fmax(0, used_s - planned_s);
  entry->turn_s = fmin(2 * fmax(entry->turn_s, used_s), schedule->turn_s_max);
  entry->was_productive = was_productive;
}
