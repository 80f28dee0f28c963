#include "replay/judge.h"

#include "base/text.h"

static sd_verdict twin_verdict(const sd_replayed *replayed, sd_twin twin) {
  return sd_report_verdict(replayed->twins[twin].report);
}

static bool starts_with(const char *text, const char *start) {
  return text && strncmp(text, start, strlen(start)) == 0;
}

// A compiler names its copies of a function "name.part.0" and the like.
static bool is_named(const sd_frame *frame, const char *function) {
  return starts_with(frame->function, function) &&
         strcspn(frame->function, ".") == strlen(function);
}

static bool culprit_runs(const sd_finding *finding, const char *function) {
  SD_EACH(stack, &finding->stacks) {
    if (stack->pid != finding->culprit_pid) continue;
    SD_EACH(frame, &stack->frames)
      if (is_named(frame, function)) return true;
  }
  return false;
}

static bool suspects_candidate(const sd_finding *finding, const char *candidate) {
  const char *suspect = sd_json_text(finding->details, "previous_candidate");
  return suspect && strcmp(suspect, candidate) == 0;
}

// What is wrong with a finding of the mode's kind, or NULL. The caller frees it.
static char *describe_mismatch(const sd_mode *mode, const sd_finding *finding) {
  const sd_expected_culprit *culprit = &mode->culprit;
  if (culprit->process && !starts_with(finding->culprit_name, culprit->process))
    return sd_format("it blames %s, not %s",
                     finding->culprit_name ? finding->culprit_name : "nobody", culprit->process);
  if (culprit->function && !culprit_runs(finding, culprit->function))
    return sd_format("%s is on no stack of its culprit", culprit->function);
  if (culprit->candidate && !suspects_candidate(finding, culprit->candidate))
    return sd_format("it does not suspect the candidate %s", culprit->candidate);
  bool is_lucky_proof = mode->may_be_proven && finding->certainty == SD_PROVEN;
  if (finding->certainty != mode->certainty && !is_lucky_proof)
    return sd_format("it is %s, not %s", sd_certainty_name(finding->certainty),
                     sd_certainty_name(mode->certainty));
  return NULL;
}

static bool is_error_of_kind(const sd_finding *finding, const sd_mode *mode) {
  return finding->level == SD_LEVEL_ERROR && strcmp(finding->kind, mode->kind) == 0;
}

const sd_finding *sd_replayed_catch(const sd_replayed *replayed) {
  SD_EACH(finding, &replayed->twins[SD_TWIN_DEFECT].report->findings) {
    if (!is_error_of_kind(*finding, replayed->mode)) continue;
    SD_AUTO_FREE char *mismatch = describe_mismatch(replayed->mode, *finding);
    if (!mismatch) return *finding;
  }
  return NULL;
}

static char *summarise_miss(const sd_mode *mode, const sd_report *run) {
  SD_EACH(finding, &run->findings) {
    if (!is_error_of_kind(*finding, mode)) continue;
    SD_AUTO_FREE char *mismatch = describe_mismatch(mode, *finding);
    if (mismatch)
      return sd_format("%s found %s in %s, but %s", mode->detector[0], mode->kind, mode->id,
                       mismatch);
  }
  return sd_format("%s found no %s in %s", mode->detector[0], mode->kind, mode->id);
}

bool sd_replayed_cure_is_clean(const sd_replayed *replayed) {
  return twin_verdict(replayed, SD_TWIN_CURED) == SD_VERDICT_CLEAN;
}

static bool went_as_expected(const sd_replayed *replayed, sd_twin twin) {
  return twin == SD_TWIN_DEFECT ? sd_replayed_catch(replayed) != NULL
                                : sd_replayed_cure_is_clean(replayed);
}

const char *sd_replayed_outcome(const sd_replayed *replayed, sd_twin twin) {
  if (went_as_expected(replayed, twin)) return twin == SD_TWIN_DEFECT ? "caught" : "clean";
  if (twin_verdict(replayed, twin) == SD_VERDICT_INCONCLUSIVE) return "unseen";
  return twin == SD_TWIN_DEFECT ? "MISSED" : "NOT CLEAN";
}

static void add_surprise(const sd_replayed *replayed, sd_twin twin, sd_report *report) {
  const sd_mode *mode = replayed->mode;
  const sd_twin_run *run = &replayed->twins[twin];
  const char *kind = twin == SD_TWIN_DEFECT ? "missed-defect" : "unclean-cure";
  sd_finding *finding = sd_report_add(report, sd_finding_new(kind, SD_LEVEL_ERROR, SD_PROVEN));
  sd_fingerprint_add(finding, mode->id);
  if (twin == SD_TWIN_DEFECT) finding->summary = summarise_miss(mode, run->report);
  else
    finding->summary = sd_format("%s is not clean on the cure of %s", mode->detector[0], mode->id);
  sd_strings_add(&finding->seen, "the verdict was %s",
                 sd_verdict_name(twin_verdict(replayed, twin)));
  if (run->report->failure) sd_strings_add(&finding->seen, "%s", run->report->failure);
  SD_EACH(other, &run->report->findings)
    sd_strings_add(&finding->seen, "%s: %s", (*other)->kind, (*other)->summary);
  finding->advice =
      sd_format("Run the detector by hand, to see its report and the workload's output.");
  SD_AUTO_BUFFER words = {0};
  sd_append_command(&words, sd_strings_argv(&run->detector));
  finding->repeat = sd_format("shakedown %s", sd_buffer_text(&words));
}

// One missing tool blinds many modes, and is said once.
static void add_unseen(const sd_report *from, sd_report *report) {
  SD_EACH(reason, &from->unseen) sd_strings_add_once(&report->unseen, *reason);
}

static void set_findings(json_t *json, const char *key, const sd_report *from) {
  json_t *findings = sd_json_set(json, key, json_array());
  SD_EACH(finding, &from->findings) sd_json_append(findings, sd_finding_to_json(*finding));
}

static json_t *mode_to_json(const sd_replayed *replayed) {
  const sd_twin_run *defect = &replayed->twins[SD_TWIN_DEFECT];
  const sd_twin_run *cured = &replayed->twins[SD_TWIN_CURED];
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "id", replayed->mode->id);
  sd_json_set_text(json, "kind", replayed->mode->kind);
  sd_json_set_text(json, "certainty", sd_certainty_name(replayed->mode->certainty));
  sd_json_set_text(json, "source", replayed->mode->source);
  sd_json_set(json, "command", sd_json_strings(sd_strings_argv(&defect->command)));
  sd_json_set(json, "cured_command", sd_json_strings(sd_strings_argv(&cured->command)));
  sd_json_set_text(json, "detector", replayed->mode->detector[0]);
  sd_json_set_text(json, "mechanism", replayed->mode->mechanism);
  sd_json_set_text(json, "cure", replayed->mode->cure);
  if (replayed->mode->modelled) sd_json_set_text(json, "modelled", replayed->mode->modelled);
  if (!sd_replayed_is_done(replayed)) return json;
  sd_json_set(json, "caught", json_boolean(sd_replayed_catch(replayed)));
  sd_json_set(json, "cured_clean", json_boolean(sd_replayed_cure_is_clean(replayed)));
  set_findings(json, "findings", defect->report);
  set_findings(json, "cured_findings", cured->report);
  return json;
}

void sd_replay_judge(const sd_replay *replay, sd_report *report) {
  SD_AUTO_BUFFER modelled = {0};
  size_t done = 0, as_expected[SD_TWIN_COUNT] = {0};
  SD_EACH(replayed, replay) {
    SD_AUTO(json_t) *mode = mode_to_json(replayed);
    sd_record_read(&sd_mode_result_type, mode, SD_PUSH(&report->modes));
    if (!sd_replayed_is_done(replayed)) continue;
    done++;
    if (replayed->mode->modelled && replay->count > 1)
      sd_buffer_printf(&modelled, "%s%s", modelled.size ? ", " : "", replayed->mode->id);
    for (sd_twin twin = 0; twin < SD_TWIN_COUNT; twin++) {
      if (went_as_expected(replayed, twin)) as_expected[twin]++;
      else if (twin_verdict(replayed, twin) != SD_VERDICT_INCONCLUSIVE)
        add_surprise(replayed, twin, report);
      else add_unseen(replayed->twins[twin].report, report);
    }
  }
  if (modelled.size)
    sd_strings_add(&report->notes, "These are models, not the upstream mistake itself: %s.",
                   sd_buffer_text(&modelled));
  if (done)
    sd_set_text(&report->summary, "Defects caught: %zu of %zu. Cures clean: %zu of %zu.",
                as_expected[SD_TWIN_DEFECT], replay->count, as_expected[SD_TWIN_CURED],
                replay->count);
}

static sd_tone outcome_tone(const sd_replayed *replayed, sd_twin twin) {
  if (went_as_expected(replayed, twin)) return SD_TONE_GOOD;
  return twin_verdict(replayed, twin) == SD_VERDICT_INCONCLUSIVE ? SD_TONE_DOUBT : SD_TONE_BAD;
}

void sd_replay_tabulate(const sd_replay *replay, sd_report *report) {
  sd_table *table = sd_report_add_table(
      report, "Failure modes", (const char *[]){"Mode", "Defect", "Cure", "Finding", NULL});
  SD_EACH(replayed, replay) {
    if (!sd_replayed_is_done(replayed)) continue;
    const sd_finding *finding = sd_replayed_catch(replayed);
    sd_table_add_row(
        table, (const char *[]){replayed->mode->id, sd_replayed_outcome(replayed, SD_TWIN_DEFECT),
                                sd_replayed_outcome(replayed, SD_TWIN_CURED),
                                finding && finding->summary ? finding->summary : "", NULL});
    sd_table_set_tone(table, 1, outcome_tone(replayed, SD_TWIN_DEFECT));
    sd_table_set_tone(table, 2, outcome_tone(replayed, SD_TWIN_CURED));
  }
}
