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

// Results that are not findings, such as the probe's checks. Every format shows them.
typedef struct sd_table {
  char *title;
  sd_strings columns;
  SD_LIST(sd_strings) rows;
} sd_table;

typedef struct sd_report {
  char *tool;
  char *summary;      // one sentence on what was examined, or NULL
  sd_strings command; // the watched command, if any
  SD_LIST(sd_finding *) findings;
  sd_strings unseen; // why we could not judge, and how to allow it; any entry rules out `clean`
  sd_strings notes;  // worth knowing, but with no effect on the verdict
  char *failure;     // how the watched command failed, or NULL
  SD_LIST(sd_table) tables;
  double seconds;
  json_t *details; // an object of the tool's own fields, such as "graph" and "modes"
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

// The first that applies: an error-level finding, something unseen, a failure, clean.
sd_verdict sd_report_verdict(const sd_report *report);

json_t *sd_report_to_json(const sd_report *report);
// Keeps fields that it does not know in `details`. The caller owns *out.
SD_MUST_USE sd_status sd_report_from_json(const json_t *json, sd_report **out, sd_error *err);
SD_MUST_USE sd_status sd_report_load(const char *path, sd_report **out, sd_error *err);
