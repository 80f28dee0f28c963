// baseline.h: findings that a team knows of and accepts for now, by fingerprint.
#pragma once

#include "report/report.h"

#define SD_BASELINE_FILE "shakedown-baseline.yml"
enum { SD_BASELINE_FORMAT = 1 };

typedef struct sd_acceptance {
  uint64_t fingerprint;
  char *reason;
  char *check;   // the only check that it applies to, or NULL
  char *summary; // a reminder for people, or NULL
  size_t line;
  bool matched;
} sd_acceptance;

// Zero is an empty baseline. It owns what it points to.
typedef struct sd_baseline {
  sd_buffer text; // as read, so that adding to the file keeps its comments
  size_t indent;  // of its entries' keys
  SD_LIST(sd_acceptance) entries;
  size_t saved_count; // entries that `text` has
} sd_baseline;

// Free *out whatever the status.
SD_MUST_USE sd_status sd_baseline_parse(const char *file, sd_bytes text, sd_baseline *out,
                                        sd_error *err);
void sd_baseline_free(sd_baseline *baseline);
#define SD_AUTO_BASELINE SD_CLEANUP(sd_baseline_free) sd_baseline

// Turns the check's accepted findings into warnings that carry the reason.
void sd_baseline_apply(sd_baseline *baseline, const char *check, sd_report *report);
// Adds an entry for each error of the check.
void sd_baseline_accept(sd_baseline *baseline, const char *check, const sd_report *report,
                        const char *reason);

// Appends the file with the new entries. False if its layout allowed no adding at the end, so that
// it was written afresh, without its comments.
bool sd_baseline_write(const sd_baseline *baseline, sd_buffer *out);
