// Which findings a baseline accepts, and the entries that accept a finding.
#include "ci/gate/baseline.h"

#include "report/kinds.h"
#include "report/wording.h"

static bool has_rate(const sd_growth_figure *growth) {
  return growth->per_trial > 0 || growth->per_second > 0;
}

static bool same_unit(const sd_growth_figure *a, const sd_growth_figure *b) {
  return !a->unit || !b->unit || strcmp(a->unit, b->unit) == 0;
}

// One cause may be reported several times, for each process or phase. The unit is borrowed.
static sd_growth_figure total_growth(const sd_report *report, const sd_finding *finding) {
  sd_growth_figure total = {.unit = finding->growth.unit};
  SD_EACH(other, &report->findings) {
    const sd_growth_figure *growth = &(*other)->growth;
    if ((*other)->fingerprint != finding->fingerprint || !same_unit(growth, &total)) continue;
    total.per_trial += growth->per_trial;
    total.per_second += growth->per_second;
  }
  return total;
}

static bool names(const sd_baseline_entry *entry, const char *check, const sd_finding *finding) {
  if (entry->is_replaced || (entry->check && strcmp(entry->check, check) != 0)) return false;
  SD_EACH(former, &finding->former_fingerprints) {
    if (entry->fingerprint == *former) return true;
  }
  return entry->fingerprint == finding->fingerprint;
}

// A rate for each trial says nothing about one for each second, and so does not allow it.
static bool allows(const sd_baseline_entry *entry, const sd_growth_figure *growth) {
  const sd_growth_figure *accepted = &entry->growth;
  if (!has_rate(accepted)) return true;
  return same_unit(accepted, growth) &&
         growth->per_trial <= SD_BASELINE_GROWTH_FACTOR * accepted->per_trial &&
         growth->per_second <= SD_BASELINE_GROWTH_FACTOR * accepted->per_second;
}

// Accepting a crash must also excuse the exit status that comes with it; accepting a leak must not.
static bool explains_failure(const sd_report *report, const sd_finding *finding) {
  if (finding->level != SD_LEVEL_ERROR || !report->failure) return false;
  sd_kind_explains explains = sd_kind_named(finding->kind)->explains;
  return explains == SD_EXPLAINS_ANY_FAILURE || (explains == SD_EXPLAINS_SIGNAL && report->signal);
}

static void say_outgrown(const sd_baseline_entry *entry, const sd_growth_figure *growth,
                         sd_finding *finding) {
  SD_AUTO_FREE char *then = sd_describe_growth(&entry->growth);
  SD_AUTO_FREE char *now = sd_describe_growth(growth);
  sd_strings_add(&finding->seen,
                 "the baseline accepted %s (%s) and allows up to %d times that, but it is now %s",
                 then, entry->reason, SD_BASELINE_GROWTH_FACTOR, now);
}

static void apply_to(sd_baseline *baseline, const char *check, sd_report *report,
                     sd_finding *finding) {
  sd_growth_figure growth = total_growth(report, finding);
  const sd_baseline_entry *accepting = NULL, *outgrown = NULL;
  SD_EACH(entry, &baseline->entries) {
    if (!names(entry, check, finding)) continue;
    if (allows(entry, &growth)) {
      accepting = entry;
      *SD_PUSH(&entry->matches) =
          (sd_baseline_match){check, report, finding, finding->level == SD_LEVEL_ERROR};
    } else {
      outgrown = entry;
      entry->is_outgrown = true;
    }
  }
  if (!accepting && outgrown) say_outgrown(outgrown, &growth, finding);
  if (!accepting) return;
  if (explains_failure(report, finding)) {
    SD_AUTO_FREE char *failure = SD_MOVE(report->failure);
    sd_strings_add(&report->notes, "%s, which an accepted finding explains", failure);
  }
  finding->level = SD_LEVEL_WARNING;
  sd_set_text(&finding->accepted.reason, "%s", accepting->reason);
}

void sd_baseline_apply(sd_baseline *baseline, const char *check, sd_report *report) {
  SD_EACH(finding, &report->findings) apply_to(baseline, check, report, *finding);
}

static sd_baseline_entry *add_entry(sd_baseline *baseline, sd_baseline_match match,
                                    const char *reason, size_t line) {
  const sd_finding *finding = match.finding;
  sd_baseline_entry *entry = SD_PUSH(&baseline->entries);
  *entry = (sd_baseline_entry){
      .fingerprint = finding->fingerprint,
      .reason = sd_copy_text(reason),
      .check = sd_copy_text(match.check),
      .summary = sd_format("%s: %s", finding->kind, sd_or_empty(finding->summary)),
      .growth = total_growth(match.report, finding),
      .line = line,
      .is_new = true};
  entry->growth.unit = sd_copy_text(entry->growth.unit);
  return entry;
}

// With `exactly`, only by its present fingerprint.
static bool is_accepted(const sd_baseline *baseline, sd_baseline_match match, bool exactly) {
  sd_growth_figure growth = total_growth(match.report, match.finding);
  SD_EACH(entry, &baseline->entries) {
    if (exactly && entry->fingerprint != match.finding->fingerprint) continue;
    if (names(entry, match.check, match.finding) && allows(entry, &growth)) return true;
  }
  return false;
}

// Retires the check's own entry for a finding that has outgrown it. Returns its line, or 0.
static size_t replace_outgrown(sd_baseline *baseline, sd_baseline_match match) {
  SD_EACH(entry, &baseline->entries) {
    if (!entry->check || entry->fingerprint != match.finding->fingerprint) continue;
    if (!names(entry, match.check, match.finding)) continue;
    entry->is_replaced = true;
    return entry->line;
  }
  return 0;
}

size_t sd_baseline_accept(sd_baseline *baseline, const char *check, const sd_report *report,
                          const char *reason) {
  size_t count = 0;
  SD_EACH(finding, &report->findings) {
    sd_baseline_match match = {check, report, *finding};
    if ((*finding)->level != SD_LEVEL_ERROR || (*finding)->indistinct) continue;
    if (is_accepted(baseline, match, false)) continue;
    add_entry(baseline, match, reason, replace_outgrown(baseline, match));
    count++;
  }
  return count;
}

static bool is_by_former_fingerprint(const sd_baseline_entry *entry,
                                     const sd_baseline_match *match) {
  return match->finding->fingerprint != entry->fingerprint;
}

bool sd_baseline_is_broad(const sd_baseline_entry *entry) {
  SD_EACH(match, &entry->matches) {
    if (is_by_former_fingerprint(entry, match)) return true;
    if (match->finding->indistinct && !has_rate(&entry->growth)) return true;
  }
  return false;
}

bool sd_baseline_can_narrow(const sd_baseline_entry *entry) {
  SD_EACH(match, &entry->matches) {
    if (is_by_former_fingerprint(entry, match)) return true;
    if (match->was_error && has_rate(&match->finding->growth) && !has_rate(&entry->growth))
      return true;
  }
  return false;
}

void sd_baseline_narrow(sd_baseline *baseline, size_t index) {
  baseline->entries.items[index].is_replaced = true;
  const sd_baseline_entry old = baseline->entries.items[index]; // adding moves the entries
  SD_EACH(match, &old.matches) {
    if (!match->was_error || is_accepted(baseline, *match, true)) continue;
    sd_baseline_entry *entry = add_entry(baseline, *match, old.reason, old.line);
    *SD_PUSH(&entry->matches) = *match;
  }
}
