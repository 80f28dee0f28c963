#include "probe/checks/causes.h"

#include "report/wording.h"

enum { TRIGGERS_SHOWN = 12 };

void sd_probe_causes_free(sd_probe_causes *causes) {
  SD_EACH(cause, causes) {
    sd_sequence_failure_free(&cause->example);
    free(cause->triggers.items);
  }
  free(causes->items);
}

sd_probe_cause *sd_probe_causes_find(const sd_probe_causes *causes,
                                     const sd_sequence_failure *failure) {
  SD_EACH(cause, causes) {
    if (cause->example.symptom == failure->symptom &&
        strcmp(cause->example.finding->kind, failure->finding->kind) == 0)
      return cause;
  }
  return NULL;
}

static bool tells_more(const sd_sequence_failure *one, const sd_sequence_failure *other) {
  if (one->finding->level != other->finding->level) return one->finding->level == SD_LEVEL_ERROR;
  if (one->has_recurred != other->has_recurred) return one->has_recurred;
  return one->has_recurred && one->steps.count < other->steps.count;
}

void sd_probe_causes_add(sd_probe_causes *causes, sd_sequence_failure *failure) {
  sd_probe_cause *cause = sd_probe_causes_find(causes, failure);
  if (!cause) cause = SD_PUSH(causes);
  cause->failure_count++;
  if (failure->has_recurred && cause->triggers.count < SD_PROBE_TRIGGERS_MAX)
    *SD_PUSH(&cause->triggers) = failure->steps;
  if (cause->example.finding && !tells_more(failure, &cause->example)) return;
  sd_sequence_failure_free(&cause->example);
  cause->example = *failure;
  failure->finding = NULL;
}

static bool has_trigger(const sd_probe_causes *causes, const sd_probe_steps *steps) {
  SD_EACH(cause, causes) {
    SD_EACH(trigger, &cause->triggers)
      if (sd_probe_steps_contain(steps, trigger)) return true;
  }
  return false;
}

sd_probe_steps sd_probe_causes_avoid(const sd_probe_causes *causes, const sd_probe_steps *steps) {
  sd_probe_steps kept = {0};
  for (size_t i = 0; i < steps->count; i++) {
    kept.items[kept.count++] = steps->items[i];
    if (has_trigger(causes, &kept)) kept.count--;
  }
  return kept;
}

static void add_triggers(const sd_probe_cause *cause, sd_finding *finding) {
  SD_AUTO_STRINGS texts = {0};
  SD_EACH(trigger, &cause->triggers) {
    SD_AUTO_FREE char *text = sd_probe_steps_format(trigger);
    sd_strings_add_once(&texts, text);
  }
  sd_json_set(finding->details, "triggers", sd_json_strings(sd_strings_argv(&texts)));
  sd_json_set_integer(finding->details, "failures", (int64_t)cause->failure_count);
  if (cause->failure_count == 1) return;
  SD_AUTO_BUFFER list = {0};
  for (size_t i = 0; i < texts.count && i < TRIGGERS_SHOWN; i++)
    sd_buffer_printf(&list, "%s%s", i ? "; " : ", and shrank to: ", texts.items[i]);
  if (texts.count > TRIGGERS_SHOWN)
    sd_buffer_printf(&list, "; and %zu more", texts.count - TRIGGERS_SHOWN);
  sd_strings_add(&finding->seen, "%zu sequences failed in this way%s", cause->failure_count,
                 sd_buffer_text(&list));
  if (texts.count > 1)
    sd_strings_add(&finding->inferred, "those sequences are taken for one cause because they fail "
                                       "alike; after a fix, try each with --steps");
}

void sd_probe_causes_publish(sd_probe_causes *causes, sd_report *report) {
  SD_EACH(cause, causes) {
    sd_finding *finding = sd_report_add(report, SD_MOVE(cause->example.finding));
    sd_fingerprint_add(finding, sd_format_fingerprint(cause->example.symptom).text);
    add_triggers(cause, finding);
  }
}
