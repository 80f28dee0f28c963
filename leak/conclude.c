#include "leak/conclude.h"

#include "base/file.h"
#include "leak/judge/judge.h"
#include "leak/leak.h"
#include "leak/saved.h"

// Other rules or a later judge may need any stack that gained more than once.
static sd_ids stacks_that_rose(const sd_history *history) {
  sd_ids stacks = {0};
  SD_EACH(lifetime, &history->lifetimes) {
    SD_EACH(each, &(*lifetime)->series) {
      const sd_series *series = *each;
      bool rose = false;
      for (size_t i = 2; i < series->changes.count && !rose; i++)
        for (size_t measure = 0; measure < SD_MEASURES; measure++)
          rose |= series->changes.items[i].amount.of[measure] >
                  series->changes.items[i - 1].amount.of[measure];
      if (!rose) continue;
      *SD_PUSH(&stacks) = series->stack;
      *SD_PUSH(&stacks) = series->via;
    }
  }
  return stacks;
}

static sd_status save(const sd_history *history, const sd_leak_rules *rules,
                      const sd_report *before, const char *path, sd_error *err) {
  SD_AUTO(json_t) *json = sd_history_to_json(history, rules, before);
  SD_AUTO_FREE char *text = sd_must(json_dumps(json, JSON_COMPACT));
  SD_TRY(sd_write_file(path, sd_bytes_of(text), err));
  if (strlen(text) <= SD_HISTORY_SIZE_MAX) return SD_OK;
  return sd_fail(err, SD_LIMIT, "%s is above the %d MiB that --history reads\n  Save a shorter run",
                 path, SD_HISTORY_SIZE_MAX >> 20);
}

void sd_leak_conclude(sd_census *census, const sd_leak_rules *rules, const char *history_path,
                      sd_report *report) {
  const sd_history *history = sd_census_finish(census, report);
  SD_AUTO(sd_leak_suspects) *suspects = sd_leak_search(history);
  SD_AUTO_IDS needed = sd_leak_stacks_needed(suspects, rules);
  sd_census_name_stacks(census, &needed);
  if (history_path) {
    SD_AUTO_IDS others = stacks_that_rose(history);
    sd_census_name_stacks(census, &others);
    sd_error err;
    if (save(history, rules, report, history_path, &err) != SD_OK)
      sd_strings_add(&report->unseen, "the history could not be saved for use: %s", err.message);
  }
  sd_leak_report(suspects, rules, report);
}

sd_status sd_leak_judge_file(const char *path, const sd_leak_rules *more, sd_report *report,
                             sd_error *err) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO_HISTORY history = {0};
  SD_CLEANUP(sd_leak_rules_free) sd_leak_rules rules = {0};
  if (sd_json_load(path, SD_HISTORY_SIZE_MAX, &json, err) != SD_OK) return err->status = SD_INVALID;
  if (sd_history_from_json(json, &history, &rules, report, err) != SD_OK)
    return sd_wrap(err, "%s", path);
  sd_leak_rules_add(&rules, more);
  sd_leak_judge(&history, &rules, report);
  return SD_OK;
}
