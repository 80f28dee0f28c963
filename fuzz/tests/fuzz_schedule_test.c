#include "fuzz/campaign/schedule.h"
#include "testing/test.h"

static char program[] = "program";

static sd_subject subject(const char *name, bool is_sequence) {
  return (sd_subject){.name = (char *)name,
                      .programs = {program},
                      .is_installed = true,
                      .is_sequence = is_sequence};
}

// Plays a campaign on one core, in which only `productive` keeps reaching new code.
static void play(sd_schedule *schedule, double seconds, const char *productive) {
  double turn_s;
  for (sd_schedule_entry *entry; (entry = sd_schedule_next(schedule, seconds, &turn_s));) {
    seconds -= turn_s;
    entry->lane->seconds += turn_s;
    sd_schedule_end_turn(schedule, entry, turn_s, turn_s,
                         strcmp(entry->lane->target, productive) == 0);
  }
}

SD_TEST(sequences_and_productive_targets_get_more_time) {
  sd_subject items[] = {subject("dull", false), subject("lively", false),
                        subject("sequence", true)};
  sd_subjects subjects = {items, SD_COUNT(items)};
  SD_AUTO_SHARD_STATE state = {0};
  SD_CLEANUP(sd_schedule_free)
  sd_schedule schedule = sd_schedule_new(&subjects, &state, 8 * 3600, 1, 1);
  play(&schedule, 8 * 3600, "lively");
  double dull = state.lanes.items[0]->seconds, lively = state.lanes.items[1]->seconds,
         sequence = state.lanes.items[2]->seconds;
  sd_expect_int(dull + lively + sequence, 8 * 3600);
  sd_expect(dull > 1000 && lively > 1.5 * dull && sequence > 3 * lively);
}

SD_TEST(every_target_runs_however_short_the_time) {
  sd_subject items[] = {subject("a", false), subject("b", true), subject("c", false)};
  sd_subjects subjects = {items, SD_COUNT(items)};
  SD_AUTO_SHARD_STATE state = {0};
  SD_CLEANUP(sd_schedule_free) sd_schedule schedule = sd_schedule_new(&subjects, &state, 1, 1, 1);
  play(&schedule, 1, "");
  SD_EACH(entry, &schedule.entries) sd_expect_int(entry->turns, 1);
  sd_expect_int(state.lanes.items[1]->seconds, 1);
}

SD_TEST(a_broken_lane_gets_no_turn) {
  sd_subject items[] = {subject("a", true)};
  sd_subjects subjects = {items, SD_COUNT(items)};
  SD_AUTO_SHARD_STATE state = {0};
  SD_CLEANUP(sd_schedule_free) sd_schedule schedule = sd_schedule_new(&subjects, &state, 60, 1, 1);
  schedule.entries.items[0].is_broken = true;
  double turn_s;
  sd_expect(!sd_schedule_next(&schedule, 60, &turn_s));
}

SD_TEST(history_stays_bounded_and_keeps_both_ends) {
  SD_AUTO_SHARD_STATE state = {0};
  sd_fuzz_lane *lane = sd_shard_lane(&state, "a", SD_AFL);
  for (int i = 1; i <= 5000; i++) sd_fuzz_lane_note_edges(lane, i, i);
  sd_expect(!sd_fuzz_lane_note_edges(lane, 10, 6000));
  sd_require(lane->history.count > 50 && lane->history.count <= SD_HISTORY_POINTS_MAX);
  sd_expect_int(lane->history.items[0].edges, 1);
  sd_expect_int(lane->history.items[lane->history.count - 1].edges, 5000);
}
