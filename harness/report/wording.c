#include "report/wording.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

typedef struct status {
  const char *one, *several;
  sd_tone tone;
} status;
static const status error = {"error", "errors", SD_TONE_BAD};
static const status warning = {"warning", "warnings", SD_TONE_DOUBT};
static const status accepted = {"accepted", "accepted", SD_TONE_PLAIN};
static const status *const worst_first[] = {&error, &warning, &accepted};

static const status *status_of(const sd_finding *finding) {
  if (finding->level == SD_LEVEL_ERROR) return &error;
  return sd_finding_accepted(finding) ? &accepted : &warning;
}

sd_tone sd_finding_tone(const sd_finding *finding) { return status_of(finding)->tone; }

char *sd_describe_verdict(const sd_report *report) {
  SD_AUTO_BUFFER text = {0};
  for (size_t i = 0; i < SD_COUNT(worst_first); i++) {
    size_t count = 0;
    SD_EACH(finding, &report->findings) count += status_of(*finding) == worst_first[i];
    if (!count) continue;
    sd_buffer_printf(&text, "%s%zu %s", text.size ? ", " : " (", count,
                     count == 1 ? worst_first[i]->one : worst_first[i]->several);
  }
  return sd_format("%s%s%s", sd_verdict_name(sd_report_verdict(report)), sd_buffer_text(&text),
                   text.size ? ")" : "");
}

const char *sd_explain_verdict(sd_verdict verdict) {
  switch (verdict) {
  case SD_VERDICT_CLEAN: return "No error was found.";
  case SD_VERDICT_FINDINGS: return "Something needs fixing.";
  case SD_VERDICT_FAILED: return "Nothing was found, but the watched command itself failed.";
  default: return "Not enough could be seen to judge. This is not a pass.";
  }
}

char *sd_describe_seconds(double seconds) {
  if (!(seconds >= 59.95 && seconds < 1e9)) return sd_format("%.*f s", seconds < 1e9, seconds);
  long whole = lround(seconds);
  if (whole < 3600) return sd_format("%ld min %ld s", whole / 60, whole % 60);
  return sd_format("%ld h %ld min", whole / 3600, whole / 60 % 60);
}

char *sd_describe_amount(double amount, const char *unit) {
  static const char *const sizes[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  if (unit && strcmp(unit, "bytes") == 0) {
    size_t step = 0;
    for (; fabs(amount) >= 1024 && step + 1 < SD_COUNT(sizes); step++) amount /= 1024;
    unit = sizes[step];
  }
  char *text = fabs(amount) < 100 ? sd_format("%.3g", amount) : sd_format("%.15g", round(amount));
  if (!unit || !*unit) return text;
  size_t size = strlen(unit);
  if (strcmp(text, "1") == 0 && unit[size - 1] == 's')
    size -= size > 4 && strcmp(unit + size - 4, "sses") == 0 ? 2 : 1;
  sd_set_text(&text, "%s %.*s", text, (int)size, unit);
  return text;
}

char *sd_describe_command(const sd_report *report) {
  if (!report->command.count) return NULL;
  SD_AUTO_BUFFER line = {0};
  sd_append_command(&line, sd_strings_argv(&report->command));
  return sd_copy_text(sd_buffer_text(&line));
}

const char *sd_finding_status(const sd_finding *finding) { return status_of(finding)->one; }

const char *sd_finding_accepted(const sd_finding *finding) {
  if (finding->level == SD_LEVEL_ERROR) return NULL;
  return finding->accepted.reason;
}

sd_fingerprint_text sd_format_fingerprint(uint64_t fingerprint) {
  sd_fingerprint_text out;
  snprintf(out.text, sizeof out.text, "%016" PRIx64, fingerprint);
  return out;
}

static void add_part(sd_parts *parts, const char *label, sd_part_style style,
                     const char *const *entries) {
  if (!entries || !entries[0] || (!*entries[0] && !entries[1])) return;
  sd_part *part = SD_PUSH(parts);
  part->label = label;
  part->style = style;
  sd_strings_add_all(&part->entries, entries);
}

static void add_text(sd_parts *parts, const char *label, sd_part_style style, const char *text) {
  add_part(parts, label, style, (const char *const[]){text, NULL});
}

static char *describe_culprit(const sd_finding *finding) {
  if (!finding->culprit_pid) return sd_copy_text(finding->culprit_name);
  if (!finding->culprit_name) return sd_format("pid %d", finding->culprit_pid);
  return sd_format("pid %d (%s)", finding->culprit_pid, finding->culprit_name);
}

char *sd_describe_growth(const sd_growth_figure *growth) {
  bool by_trial = growth->per_trial != 0;
  if (!by_trial && growth->per_second == 0) return NULL;
  SD_AUTO_FREE char *amount =
      sd_describe_amount(by_trial ? growth->per_trial : growth->per_second, growth->unit);
  return sd_format("%s per %s", amount, by_trial ? "trial" : "second");
}

sd_parts sd_finding_parts(const sd_finding *finding) {
  SD_AUTO_FREE char *culprit = describe_culprit(finding);
  SD_AUTO_FREE char *growth = sd_describe_growth(&finding->growth);
  sd_parts parts = {0};
  add_text(&parts, "Gate", SD_PART_PROSE, finding->gate.check);
  add_text(&parts, "Check", SD_PART_PROSE, finding->check);
  add_text(&parts, "Accepted", SD_PART_PROSE, sd_finding_accepted(finding));
  add_text(&parts, "Phase", SD_PART_PROSE, finding->phase);
  add_text(&parts, finding->cause.seen ? "Cause" : "Possibly", SD_PART_PROSE,
           finding->cause.summary);
  add_text(&parts, "Culprit", SD_PART_PROSE, culprit);
  add_text(&parts, "Growth", SD_PART_PROSE, growth);
  add_part(&parts, "Chain", SD_PART_STEPS, sd_strings_argv(&finding->chain));
  add_part(&parts, "Seen", SD_PART_LIST, sd_strings_argv(&finding->seen));
  add_part(&parts, "Inferred", SD_PART_LIST, sd_strings_argv(&finding->inferred));
  add_text(&parts, "Try", SD_PART_PROSE, finding->advice);
  add_text(&parts, "Input", SD_PART_PROSE, finding->input);
  add_text(&parts, "Repeat", SD_PART_SHELL, finding->repeat);
  return parts;
}

void sd_parts_free(sd_parts *parts) {
  SD_EACH(part, parts) sd_strings_free(&part->entries);
  free(parts->items);
}

sd_finding_order sd_findings_worst_first(const sd_report *report) {
  sd_finding_order order = {0};
  for (size_t i = 0; i < SD_COUNT(worst_first); i++) {
    SD_EACH(finding, &report->findings) {
      if (status_of(*finding) == worst_first[i]) *SD_PUSH(&order) = *finding;
    }
  }
  return order;
}
