#include "report/finding.h"

#include <inttypes.h>

static const char *const level_names[] = {
    [SD_LEVEL_ERROR] = "error", [SD_LEVEL_WARNING] = "warning"};
static const char *const certainty_names[] = {
    [SD_PROVEN] = "proven", [SD_LIKELY] = "likely", [SD_SUSPECTED] = "suspected"};

const char *sd_level_name(sd_level level) { return level_names[level]; }
const char *sd_certainty_name(sd_certainty certainty) { return certainty_names[certainty]; }

static json_t *write_fingerprint(const sd_json_type *type, const void *value) {
  return sd_must(json_sprintf("%016" PRIx64, *(const uint64_t *)value));
}

static bool read_fingerprint(const sd_json_type *type, const json_t *json, void *value) {
  const char *text = json_string_value(json);
  if (!text || strspn(text, "0123456789abcdef") != 16 || text[16]) return false;
  *(uint64_t *)value = strtoull(text, NULL, 16);
  return true;
}

static const sd_json_type fingerprint_type = {sizeof(uint64_t), write_fingerprint,
                                              read_fingerprint};
static const sd_json_type fingerprints_type = SD_LIST_TYPE(&fingerprint_type);

static const sd_json_member optional_members[] = {
    {"phase", &sd_text_type, offsetof(sd_finding, phase)},
    {"cause", &sd_cause_claim_type, offsetof(sd_finding, cause)},
    {"growth", &sd_growth_figure_type, offsetof(sd_finding, growth)},
    {"series", &sd_plots_type, offsetof(sd_finding, series)},
    {"graph", &sd_picture_type, offsetof(sd_finding, graph)},
    {"stall", &sd_stall_count_type, offsetof(sd_finding, stall)},
    {"input", &sd_text_type, offsetof(sd_finding, input)},
    {"check", &sd_text_type, offsetof(sd_finding, check)},
    {"gate", &sd_gate_origin_type, offsetof(sd_finding, gate)},
    {"accepted", &sd_accepted_type, offsetof(sd_finding, accepted)},
    {"former_fingerprints", &fingerprints_type, offsetof(sd_finding, former_fingerprints)},
    {"indistinct", &sd_flag_type, offsetof(sd_finding, indistinct)},
    {0},
};

sd_finding *sd_finding_new(const char *kind, sd_level level, sd_certainty certainty) {
  sd_finding *finding = sd_alloc(1, sizeof *finding);
  finding->kind = sd_copy_text(kind);
  finding->level = level;
  finding->certainty = certainty;
  finding->details = sd_must(json_object());
  sd_fingerprint_add(finding, kind);
  return finding;
}

void sd_finding_free(sd_finding *finding) {
  if (!finding) return;
  free(finding->kind);
  free(finding->summary);
  sd_strings_free(&finding->chain);
  sd_strings_free(&finding->seen);
  sd_strings_free(&finding->inferred);
  free(finding->advice);
  free(finding->repeat);
  free(finding->culprit_name);
  SD_EACH(stack, &finding->stacks) sd_stack_free(stack);
  free(finding->stacks.items);
  sd_members_free(optional_members, finding);
  json_decref(finding->details);
  free(finding);
}

void sd_finding_add_stack(sd_finding *finding, const sd_stack *stack, const char *title) {
  sd_stack copy = sd_stack_copy(stack);
  if (title) sd_set_text(&copy.title, "%s", title);
  *SD_PUSH(&finding->stacks) = copy;
}

// A sum, so that a ring gives the same fingerprint wherever it is entered.
static void add_hash(sd_finding *finding, uint64_t hash) {
  finding->fingerprint += sd_random_next(&hash);
}

void sd_fingerprint_add(sd_finding *finding, const char *text) {
  add_hash(finding, sd_hash(SD_HASH_START, sd_bytes_of(text ? text : "")));
}

void sd_fingerprint_add_stack(sd_finding *finding, const sd_stack *stack, size_t depth) {
  sd_place place = sd_stack_place(stack, depth);
  add_hash(finding, place.names);
  // Offsets change with each build, so they count only while no stack has a name.
  finding->fingerprint -= finding->fallback_terms;
  finding->has_named_place |= place.is_named;
  finding->fallback_terms = finding->has_named_place ? 0 : finding->fallback_terms + place.fallback;
  finding->fingerprint += finding->fallback_terms;
  finding->indistinct = !finding->has_named_place && !finding->fallback_terms;
}

json_t *sd_finding_to_json(const sd_finding *finding) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "kind", finding->kind);
  sd_json_set_text(json, "level", sd_level_name(finding->level));
  sd_json_set_text(json, "certainty", sd_certainty_name(finding->certainty));
  sd_json_set(json, "fingerprint", write_fingerprint(NULL, &finding->fingerprint));
  sd_json_set_text(json, "summary", finding->summary ? finding->summary : "");
  if (finding->chain.count)
    sd_json_set(json, "chain", sd_json_strings(sd_strings_argv(&finding->chain)));
  sd_json_set(json, "seen", sd_json_strings(sd_strings_argv(&finding->seen)));
  sd_json_set(json, "inferred", sd_json_strings(sd_strings_argv(&finding->inferred)));
  sd_json_set_text(json, "advice", finding->advice ? finding->advice : "");
  sd_json_set_text(json, "repeat", finding->repeat);
  json_t *culprit = sd_json_set(json, "culprit", json_object());
  if (finding->culprit_pid) sd_json_set_integer(culprit, "pid", finding->culprit_pid);
  sd_json_set_text(culprit, "name", finding->culprit_name);
  json_t *stacks = sd_json_set(json, "stacks", json_array());
  SD_EACH(stack, &finding->stacks) sd_json_append(stacks, sd_stack_to_json(stack));
  sd_members_write(optional_members, finding, json);
  json_object_update_missing(json, finding->details);
  return json;
}

static int name_index(const char *name, const char *const *names, size_t count) {
  for (size_t i = 0; name && i < count; i++)
    if (strcmp(name, names[i]) == 0) return (int)i;
  return -1;
}

sd_status sd_finding_from_json(const json_t *json, sd_finding **out, sd_error *err) {
  static const char *const own_fields[] = {"kind",    "level",  "certainty", "fingerprint",
                                           "summary", "chain",  "seen",      "inferred",
                                           "advice",  "repeat", "culprit",   "stacks"};
  *out = NULL;
  const char *kind = sd_json_text(json, "kind");
  if (!kind) return sd_fail(err, SD_INVALID, "a finding has no \"kind\"");
  int level = name_index(sd_json_text(json, "level"), level_names, SD_COUNT(level_names));
  if (level < 0) return sd_fail(err, SD_INVALID, "a finding's \"level\" is not error or warning");
  int certainty =
      name_index(sd_json_text(json, "certainty"), certainty_names, SD_COUNT(certainty_names));
  if (certainty < 0)
    return sd_fail(err, SD_INVALID, "a finding's \"certainty\" is not proven, likely or suspected");
  uint64_t fingerprint = 0;
  if (!read_fingerprint(NULL, json_object_get(json, "fingerprint"), &fingerprint))
    return sd_fail(err, SD_INVALID, "a finding's \"fingerprint\" is not 16 hexadecimal digits");

  sd_finding *finding = sd_finding_new(kind, (sd_level)level, (sd_certainty)certainty);
  finding->fingerprint = fingerprint;
  finding->summary = sd_copy_text(sd_json_text(json, "summary"));
  sd_json_read_strings(json_object_get(json, "chain"), &finding->chain);
  sd_json_read_strings(json_object_get(json, "seen"), &finding->seen);
  sd_json_read_strings(json_object_get(json, "inferred"), &finding->inferred);
  finding->advice = sd_copy_text(sd_json_text(json, "advice"));
  finding->repeat = sd_copy_text(sd_json_text(json, "repeat"));
  const json_t *culprit = json_object_get(json, "culprit");
  finding->culprit_pid = (pid_t)sd_json_integer(culprit, "pid");
  finding->culprit_name = sd_copy_text(sd_json_text(culprit, "name"));
  const json_t *stacks = json_object_get(json, "stacks");
  for (size_t i = 0; i < json_array_size(stacks); i++)
    *SD_PUSH(&finding->stacks) = sd_stack_from_json(json_array_get(stacks, i));
  json_object_update(finding->details, (json_t *)json);
  for (size_t i = 0; i < SD_COUNT(own_fields); i++)
    json_object_del(finding->details, own_fields[i]);
  sd_members_take(optional_members, finding->details, finding);
  *out = finding;
  return SD_OK;
}

static json_t *write_finding(const sd_json_type *type, const void *value) {
  return sd_finding_to_json(*(sd_finding *const *)value);
}

static bool read_finding(const sd_json_type *type, const json_t *json, void *value) {
  sd_error err;
  return sd_finding_from_json(json, value, &err) == SD_OK;
}

static void free_finding(const sd_json_type *type, void *value) {
  sd_finding_free(*(sd_finding **)value);
}

static const sd_json_type finding_type = {sizeof(sd_finding *), write_finding, read_finding,
                                          free_finding};
const sd_json_type sd_findings_type = SD_LIST_TYPE(&finding_type);
