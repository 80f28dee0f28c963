#include "ci/gate/review.h"

#include "report/wording.h"

// A check that was left out or cut short might still have had the finding.
static bool was_looked_for(const sd_review *review, const sd_baseline_entry *entry) {
  const sd_plan *plan = review->plan;
  size_t wanted = entry->check ? sd_plan_find(plan, entry->check) != NULL : plan->checks.count;
  SD_EACH(run, review->runs) {
    if (entry->check && strcmp(entry->check, run->check->name) != 0) continue;
    wanted -= !run->report->unseen.count && !run->report->failure;
  }
  return wanted == 0;
}

// Starts a note with the entry's place and fingerprint. Takes over `text`.
static void add_note(const sd_review *review, const sd_baseline_entry *entry, char *text,
                     sd_report *report) {
  sd_strings_add(&report->notes, "%s:%zu: %s %s", review->path, entry->line,
                 sd_format_fingerprint(entry->fingerprint).text, text);
  free(text);
}

size_t sd_review_narrow(const sd_review *review, sd_report *report) {
  sd_baseline *baseline = review->baseline;
  size_t narrowed = 0;
  for (size_t i = 0, count = baseline->entries.count; i < count; i++) {
    const sd_baseline_entry *entry = &baseline->entries.items[i];
    if (entry->is_replaced || !sd_baseline_can_narrow(entry)) continue;
    if (!was_looked_for(review, entry)) {
      add_note(review, entry, sd_format("is left as it is: not all of its checks ran to the end"),
               report);
      continue;
    }
    size_t first = baseline->entries.count;
    sd_baseline_narrow(baseline, i);
    narrowed++;
    SD_AUTO_BUFFER list = {0};
    for (size_t added = first; added < baseline->entries.count; added++)
      sd_buffer_printf(&list, "\n  %s", baseline->entries.items[added].summary);
    add_note(review, &baseline->entries.items[i],
             list.size ? sd_format("now accepts only this:%s", sd_buffer_text(&list))
                       : sd_format("is removed, since no error needs it"),
             report);
  }
  return narrowed;
}

static char *describe_broad(const sd_review *review, const sd_baseline_entry *entry) {
  size_t count = entry->matches.count;
  if (!sd_baseline_can_narrow(entry))
    return sd_format("is too broad: its finding names no place in the code, so it would accept "
                     "other causes too\n  Give the program symbols, or remove the entry");
  return sd_format("is too broad: an earlier shakedown gave other causes the same fingerprint, so "
                   "it may hide new findings. To accept only the %zu that it matches now, run:\n"
                   "  %s",
                   count, review->narrow_command);
}

static char *describe_stale(const sd_review *review, const sd_baseline_entry *entry) {
  if (entry->check && !sd_plan_find(review->plan, entry->check))
    return sd_format("is stale: no check is named '%s'", entry->check);
  return sd_format("is stale: it no longer matches a finding (%s)\n"
                   "  If it is fixed, remove the entry",
                   entry->reason);
}

void sd_review_entries(const sd_review *review, sd_report *report) {
  json_t *json = sd_json_set(report->details, "baseline", json_object());
  sd_json_set_text(json, "file", review->path);
  json_t *stale = sd_json_set(json, "stale", json_array());
  json_t *broad = sd_json_set(json, "broad", json_array());
  SD_EACH(entry, &review->baseline->entries) {
    if (entry->is_replaced) continue;
    sd_fingerprint_text fingerprint = sd_format_fingerprint(entry->fingerprint);
    if (sd_baseline_is_broad(entry)) {
      sd_json_append(broad, json_string(fingerprint.text));
      add_note(review, entry, describe_broad(review, entry), report);
    } else if (!entry->matches.count && !entry->is_outgrown && was_looked_for(review, entry)) {
      sd_json_append(stale, json_string(fingerprint.text));
      add_note(review, entry, describe_stale(review, entry), report);
    }
  }
}
