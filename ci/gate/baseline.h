// baseline.h: findings that a team knows of and accepts for now, by fingerprint and rate of growth.
#pragma once

#include "report/report.h"

#define SD_BASELINE_FILE "shakedown-baseline.yml"
enum { SD_BASELINE_FORMAT = 2 }; // format 1 had no rates
// An entry stops applying above this many times its rate. Less may be noise between runs.
enum { SD_BASELINE_GROWTH_FACTOR = 2 };

// A finding that an entry accepted. It borrows from the check and its report.
typedef struct sd_baseline_match {
  const char *check;
  const sd_report *report;
  const sd_finding *finding;
  bool was_error;
} sd_baseline_match;

typedef struct sd_baseline_entry {
  uint64_t fingerprint;
  char *reason;
  char *check;             // the only check that it applies to, or NULL
  char *summary;           // a reminder for people, or NULL
  sd_growth_figure growth; // without a rate, it accepts any
  size_t line;             // for a new entry, that of the one whose place it takes, or 0
  bool is_new, is_replaced;
  bool is_outgrown; // its finding is still there, at a rate that it does not accept
  SD_LIST(sd_baseline_match) matches;
} sd_baseline_entry;

// Zero is an empty baseline. It owns what it points to.
typedef struct sd_baseline {
  sd_buffer text;     // as read, so that changing the file keeps its comments
  size_t indent;      // of its entries' keys
  size_t format_line; // where an older format is stated, or 0
  size_t end_line;    // of the key that follows the entries, or 0
  SD_LIST(sd_baseline_entry) entries;
} sd_baseline;

// Free *out whatever the status.
SD_MUST_USE sd_status sd_baseline_parse(const char *file, sd_bytes text, sd_baseline *out,
                                        sd_error *err);
void sd_baseline_free(sd_baseline *baseline);
#define SD_AUTO_BASELINE SD_CLEANUP(sd_baseline_free) sd_baseline

// Appends the file as it now is. False if that may have cost some of its comments.
bool sd_baseline_write(const sd_baseline *baseline, sd_buffer *out);

// Turns the check's accepted findings into warnings that carry the reason.
void sd_baseline_apply(sd_baseline *baseline, const char *check, sd_report *report);
// Gives each error of the check an entry, unless it is indistinct. Returns how many it wrote.
size_t sd_baseline_accept(sd_baseline *baseline, const char *check, const sd_report *report,
                          const char *reason);

// Whether what the entry matched shows that it would accept other causes too.
bool sd_baseline_is_broad(const sd_baseline_entry *entry);
// Whether it is broad or lacks a rate, and entries for what it matched would accept less.
bool sd_baseline_can_narrow(const sd_baseline_entry *entry);
// Replaces an entry with one for each error that it matched.
void sd_baseline_narrow(sd_baseline *baseline, size_t index);
