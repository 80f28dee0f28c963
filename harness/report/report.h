// report.h: all that one run of a tool found, as plain data. A report owns what it points to.
#pragma once

#include "report/finding.h"

enum { SD_REPORT_FORMAT = 1, SD_REPORT_SIZE_MAX = 256 << 20 };

// The values are the exit codes.
typedef enum sd_verdict {
  SD_VERDICT_CLEAN = 0,
  SD_VERDICT_FINDINGS = 1,
  SD_VERDICT_INCONCLUSIVE = 3,
  SD_VERDICT_FAILED = 4,
} sd_verdict;
const char *sd_verdict_name(sd_verdict verdict);

typedef enum sd_tone { SD_TONE_PLAIN, SD_TONE_GOOD, SD_TONE_BAD, SD_TONE_DOUBT } sd_tone;
const char *sd_tone_name(sd_tone tone);
sd_tone sd_verdict_tone(sd_verdict verdict);

// Results that are not findings, such as the probe's checks. Every format shows them.
typedef struct sd_table {
  char *title;
  sd_strings columns;
  SD_LIST(sd_strings) rows;
  SD_LIST(sd_strings) tones; // the name of each cell's, by row; missing ones are plain
} sd_table;

// An entry of a replay's "modes": what the detector said of a defect, and of its cure.
typedef struct sd_mode_result {
  sd_json_record record;
  char *id, *kind, *source, *mechanism, *cure;
  sd_findings findings, cured_findings;
} sd_mode_result;
extern const sd_json_type sd_mode_result_type;

// An entry of a gate's "checks". One that is damaged in a saved report is read as inconclusive.
typedef struct sd_check_result {
  char *name;
  char *output; // the end of what the check printed, or NULL
  struct sd_report *report;
} sd_check_result;

typedef struct sd_report {
  char *tool;
  char *summary;      // one sentence on what was examined, or NULL
  sd_strings command; // the watched command, if any
  sd_findings findings;
  sd_strings unseen; // why we could not judge, and how to allow it; any entry rules out `clean`
  sd_strings notes;  // worth knowing, but with no effect on the verdict
  char *failure;     // how the watched command failed, or NULL
  int64_t signal;    // that killed it, if that is how
  SD_LIST(sd_table) tables;
  double seconds;
  sd_plots series; // the totals of the process tree
  sd_coverage_curves coverage;
  sd_probe_outcomes probe_checks;
  SD_LIST(sd_mode_result) modes;
  SD_LIST(sd_check_result) checks;
  json_t *details; // an object of the tool's own fields, which no format but JSON shows
} sd_report;

sd_report *sd_report_new(const char *tool);
void sd_report_free(sd_report *report);
SD_DEFINE_AUTO(sd_report, sd_report_free)

// Takes over the finding, and returns it borrowed.
sd_finding *sd_report_add(sd_report *report, sd_finding *finding);
// The first finding with this fingerprint, or NULL.
sd_finding *sd_report_find(const sd_report *report, uint64_t fingerprint);
// Records how the watched command ended. Anything but exit status 0 is a failure.
void sd_report_set_exit(sd_report *report, int wait_status);
// `columns` and `cells` end with NULL. The table's address holds until the next one is added.
sd_table *sd_report_add_table(sd_report *report, const char *title, const char *const *columns);
void sd_table_add_row(sd_table *table, const char *const *cells);
// Marks a cell of the last row as good or bad news.
void sd_table_set_tone(sd_table *table, size_t column, sd_tone tone);
sd_tone sd_table_tone(const sd_table *table, size_t row, size_t column);

// The first that applies: an error-level finding, something unseen, a failure, clean.
sd_verdict sd_report_verdict(const sd_report *report);

// The output if it is all that explains the check's verdict, else NULL.
const char *sd_check_output_to_show(const sd_check_result *check);

json_t *sd_report_to_json(const sd_report *report);
// Keeps fields that it does not know in `details`. The caller owns *out.
SD_MUST_USE sd_status sd_report_from_json(const json_t *json, sd_report **out, sd_error *err);
SD_MUST_USE sd_status sd_report_load(const char *path, sd_report **out, sd_error *err);
