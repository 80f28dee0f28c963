// wording.h: the phrases that every format shares. The caller frees each string that is not const.
#pragma once

#include "report/report.h"

sd_tone sd_finding_tone(const sd_finding *finding);

// "findings (1 error, 2 warnings)" or "clean".
char *sd_describe_verdict(const sd_report *report);
// What the verdict means, as a sentence.
const char *sd_explain_verdict(sd_verdict verdict);
// "0.3 s", "4 min 10 s" or "8 h 0 min".
char *sd_describe_seconds(double seconds);
// "2.0 KiB" for the unit "bytes", else "3 descriptors". Without a unit, the number alone.
char *sd_describe_amount(double amount, const char *unit);
// "2 KiB per trial", or NULL if it has no rate.
char *sd_describe_growth(const sd_growth_figure *growth);
// The watched command as a shell line, or NULL.
char *sd_describe_command(const sd_report *report);

// "error", "warning", or "accepted" for a finding that a baseline holds.
const char *sd_finding_status(const sd_finding *finding);
// Why a baseline accepts the finding, or NULL if none does.
const char *sd_finding_accepted(const sd_finding *finding);

typedef struct sd_fingerprint_text {
  char text[17];
} sd_fingerprint_text;
sd_fingerprint_text sd_format_fingerprint(uint64_t fingerprint);

// One labelled part of a finding. Every format shows the same parts in the same order.
typedef enum sd_part_style {
  SD_PART_PROSE,
  SD_PART_STEPS,
  SD_PART_LIST,
  SD_PART_SHELL
} sd_part_style;
typedef struct sd_part {
  const char *label;
  sd_part_style style;
  sd_strings entries; // never empty
} sd_part;
typedef SD_LIST(sd_part) sd_parts;
sd_parts sd_finding_parts(const sd_finding *finding);
void sd_parts_free(sd_parts *parts);
#define SD_AUTO_PARTS SD_CLEANUP(sd_parts_free) sd_parts

// Errors, then warnings, then accepted findings. The caller frees `items`, which are borrowed.
typedef SD_LIST(const sd_finding *) sd_finding_order;
sd_finding_order sd_findings_worst_first(const sd_report *report);

static inline const char *sd_or_empty(const char *text) { return text ? text : ""; }
static inline const char *sd_plural(size_t count) { return count == 1 ? "" : "s"; }
