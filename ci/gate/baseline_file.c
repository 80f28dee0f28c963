// Reading a baseline, and writing it again with as little change as its layout allows.
#include <math.h>

#include "ci/gate/baseline.h"
#include "ci/gate/fields.h"
#include "report/wording.h"

enum { USUAL_INDENT = 4 };

static sd_status read_optional(const sd_yaml_node *map, const char *key, char **out,
                               sd_error *err) {
  const sd_yaml_node *node = sd_yaml_get(map, key);
  if (!node) return SD_OK;
  SD_TRY(sd_field_is(node, SD_YAML_TEXT, key, err));
  *out = sd_copy_text(node->text);
  return SD_OK;
}

static sd_status read_growth(const sd_yaml_node *node, sd_growth_figure *out, sd_error *err) {
  static const char *const keys[] = {"per_trial", "per_second", "unit", NULL};
  const sd_yaml_node *per_trial = sd_yaml_get(node, "per_trial");
  const sd_yaml_node *per_second = sd_yaml_get(node, "per_second");
  if (node->kind == SD_YAML_MAP) {
    SD_EACH(entry, &node->entries) SD_TRY(sd_field_known(entry->key, keys, "growth", err));
  }
  if (!per_trial == !per_second)
    return sd_yaml_fail(node, err,
                        "growth needs either 'per_trial' or 'per_second'\n"
                        "  Write growth: {per_trial: 2048, unit: bytes}");
  const sd_yaml_node *rate = per_trial ? per_trial : per_second;
  SD_TRY(sd_field_is(rate, SD_YAML_TEXT, "a rate", err));
  char *end = NULL;
  double amount = strtod(rate->text, &end);
  if (*end || !isfinite(amount) || amount <= 0)
    return sd_yaml_fail(rate, err,
                        "'%.80s' is not a rate\n  Write a number above 0, such as 2048 or 0.5",
                        rate->text);
  *(per_trial ? &out->per_trial : &out->per_second) = amount;
  return read_optional(node, "unit", &out->unit, err);
}

static sd_status read_entry(const sd_yaml_node *node, sd_baseline_entry *out, sd_error *err) {
  static const char *const keys[] = {"fingerprint", "reason", "check", "summary", "growth", NULL};
  SD_TRY(sd_field_is(node, SD_YAML_MAP, "an entry", err));
  SD_EACH(entry, &node->entries) SD_TRY(sd_field_known(entry->key, keys, "an entry", err));
  const char *fingerprint = NULL, *reason = NULL;
  SD_TRY(sd_field_required(node, "fingerprint", "this entry", &fingerprint, err));
  if (strspn(fingerprint, "0123456789abcdefABCDEF") != 16 || fingerprint[16])
    return sd_yaml_fail(sd_yaml_get(node, "fingerprint"), err,
                        "'%.80s' is not a fingerprint\n  Copy the 16 digits from the finding",
                        fingerprint);
  SD_TRY(sd_field_required(node, "reason", "this entry", &reason, err));
  out->fingerprint = strtoull(fingerprint, NULL, 16);
  out->reason = sd_copy_text(reason);
  out->line = node->line;
  SD_TRY(read_optional(node, "check", &out->check, err));
  SD_TRY(read_optional(node, "summary", &out->summary, err));
  const sd_yaml_node *growth = sd_yaml_get(node, "growth");
  return growth ? read_growth(growth, &out->growth, err) : SD_OK;
}

sd_status sd_baseline_parse(const char *file, sd_bytes text, sd_baseline *out, sd_error *err) {
  static const char *const keys[] = {"format", "accepted", NULL};
  *out = (sd_baseline){.indent = USUAL_INDENT};
  sd_buffer_append(&out->text, text.data, text.size);
  SD_AUTO_DOCUMENT document = {0};
  SD_TRY(sd_document_parse(file, text, &document, err));
  if (document.root->kind == SD_YAML_EMPTY) return SD_OK;
  SD_TRY(sd_field_root(document.root, keys, SD_BASELINE_FORMAT, "the baseline", err));
  const sd_yaml_node *format = sd_yaml_get(document.root, "format");
  if (strtol(format->text, NULL, 10) < SD_BASELINE_FORMAT) out->format_line = format->line;
  const sd_yaml_node *accepted = sd_yaml_get(document.root, "accepted");
  if (!accepted || accepted->kind == SD_YAML_EMPTY) return SD_OK;
  SD_TRY(sd_field_is(accepted, SD_YAML_LIST, "accepted", err));
  out->indent = accepted->column + 2;
  SD_EACH(entry, &accepted->entries) SD_TRY(read_entry(entry->value, SD_PUSH(&out->entries), err));
  SD_EACH(entry, &document.root->entries) {
    if (!out->end_line && entry->key->line > accepted->line) out->end_line = entry->key->line;
  }
  return SD_OK;
}

void sd_baseline_free(sd_baseline *baseline) {
  SD_EACH(entry, &baseline->entries) {
    free(entry->reason);
    free(entry->check);
    free(entry->summary);
    free(entry->growth.unit);
    free(entry->matches.items);
  }
  free(baseline->entries.items);
  sd_buffer_free(&baseline->text);
  *baseline = (sd_baseline){0};
}

typedef struct writer {
  sd_buffer *out;
  int indent;
  const char *line_end;
} writer;

static void write_text(const writer *self, const char *key, const char *text) {
  if (!text) return;
  sd_buffer_printf(self->out, "%*s%s: ", self->indent, "", key);
  sd_append_yaml(self->out, text);
  sd_buffer_printf(self->out, "%s", self->line_end);
}

static void write_growth(const writer *self, const sd_growth_figure *growth) {
  bool per_trial = growth->per_trial > 0;
  if (!per_trial && growth->per_second <= 0) return;
  sd_buffer_printf(self->out, "%*sgrowth: {%s: %.12g%s", self->indent, "",
                   per_trial ? "per_trial" : "per_second",
                   per_trial ? growth->per_trial : growth->per_second,
                   growth->unit ? ", unit: " : "");
  if (growth->unit) sd_append_yaml(self->out, growth->unit);
  sd_buffer_printf(self->out, "}%s", self->line_end);
}

static void write_entry(const writer *self, const sd_baseline_entry *entry) {
  if (entry->is_replaced) return;
  sd_buffer_printf(self->out, "%*sfingerprint: \"%s\"%s", self->indent, "- ",
                   sd_format_fingerprint(entry->fingerprint).text, self->line_end);
  write_text(self, "check", entry->check);
  write_text(self, "summary", entry->summary);
  write_growth(self, &entry->growth);
  write_text(self, "reason", entry->reason);
}

// Writes the new entries that belong at `line`. Returns the saved one that starts there, if any.
static const sd_baseline_entry *write_new_entries(const writer *self, const sd_baseline *baseline,
                                                  size_t line) {
  const sd_baseline_entry *saved = NULL;
  SD_EACH(entry, &baseline->entries) {
    if (entry->line == line && entry->is_new) write_entry(self, entry);
    else if (entry->line == line) saved = entry;
  }
  return saved;
}

// Copies the file but for the lines of replaced entries. False if a comment may have gone with
// them.
static bool edit(const sd_baseline *baseline, sd_buffer *out) {
  const sd_buffer *old = &baseline->text;
  writer self = {out, (int)baseline->indent, memchr(old->data, '\r', old->size) ? "\r\n" : "\n"};
  bool dropping = false, whole = true;
  for (size_t at = 0, line = 1, size = 0; at < old->size; at += size, line++) {
    const uint8_t *start = old->data + at, *end = memchr(start, '\n', old->size - at);
    size = end ? (size_t)(end - start) + 1 : old->size - at;
    SD_AUTO_FREE char *text = sd_format("%.*s", (int)size, (const char *)start);
    const sd_baseline_entry *entry = write_new_entries(&self, baseline, line);
    if (line == baseline->end_line) write_new_entries(&self, baseline, 0);
    if (entry || line == baseline->end_line) dropping = entry && entry->is_replaced;
    char *number = line == baseline->format_line ? strchr(text, '1') : NULL;
    if (number) *number = '0' + SD_BASELINE_FORMAT;
    bool is_blank_or_comment = strchr("#\r\n", text[strspn(text, " ")]) != NULL;
    if (dropping && !is_blank_or_comment) whole &= !strstr(text, " #");
    else sd_buffer_printf(out, "%s%s", text, end ? "" : self.line_end);
  }
  if (!baseline->end_line) write_new_entries(&self, baseline, 0);
  return whole;
}

static uint64_t checksum(const sd_baseline *baseline) {
  uint64_t sum = 0;
  SD_EACH(entry, &baseline->entries) {
    if (entry->is_replaced) continue;
    SD_AUTO_FREE char *rate =
        sd_format("%.12g", entry->growth.per_trial + entry->growth.per_second);
    sum += sd_hash(sd_random_next(&(uint64_t){entry->fingerprint}), sd_bytes_of(rate));
  }
  return sum;
}

static bool reads_back(const sd_baseline *baseline, sd_bytes text) {
  SD_AUTO_BASELINE again = {0};
  sd_error err;
  return sd_baseline_parse("", text, &again, &err) == SD_OK && !again.format_line &&
         checksum(&again) == checksum(baseline);
}

bool sd_baseline_write(const sd_baseline *baseline, sd_buffer *out) {
  SD_AUTO_BUFFER edited = {0};
  bool whole = !baseline->text.size || edit(baseline, &edited);
  if (edited.size && reads_back(baseline, sd_buffer_bytes(&edited))) {
    sd_buffer_append(out, edited.data, edited.size);
    return whole;
  }
  sd_buffer_printf(out,
                   "# Findings that `shakedown gate` accepts. Remove each one when it is fixed.\n"
                   "format: %d\naccepted:\n",
                   SD_BASELINE_FORMAT);
  SD_EACH(entry, &baseline->entries) write_entry(&(writer){out, USUAL_INDENT, "\n"}, entry);
  return !baseline->text.size;
}
