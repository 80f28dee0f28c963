#include "ci/gate/baseline.h"

#include "ci/gate/fields.h"
#include "report/wording.h"

enum { USUAL_INDENT = 4 };

static sd_status read_optional(const sd_node *map, const char *key, char **out, sd_error *err) {
  const sd_node *node = sd_node_get(map, key);
  if (!node) return SD_OK;
  SD_TRY(sd_field_is(node, SD_NODE_TEXT, key, err));
  *out = sd_copy_text(node->text);
  return SD_OK;
}

static sd_status read_entry(const sd_node *node, sd_acceptance *out, sd_error *err) {
  static const char *const keys[] = {"fingerprint", "reason", "check", "summary", NULL};
  SD_TRY(sd_field_is(node, SD_NODE_MAP, "an entry", err));
  SD_EACH(entry, &node->entries) SD_TRY(sd_field_known(entry->key, keys, "an entry", err));
  const char *fingerprint = NULL, *reason = NULL;
  SD_TRY(sd_field_required(node, "fingerprint", "this entry", &fingerprint, err));
  if (strspn(fingerprint, "0123456789abcdefABCDEF") != 16 || fingerprint[16])
    return sd_node_fail(sd_node_get(node, "fingerprint"), err,
                        "'%.80s' is not a fingerprint\n  Copy the 16 digits from the finding",
                        fingerprint);
  SD_TRY(sd_field_required(node, "reason", "this entry", &reason, err));
  out->fingerprint = strtoull(fingerprint, NULL, 16);
  out->reason = sd_copy_text(reason);
  out->line = node->line;
  SD_TRY(read_optional(node, "check", &out->check, err));
  return read_optional(node, "summary", &out->summary, err);
}

sd_status sd_baseline_parse(const char *file, sd_bytes text, sd_baseline *out, sd_error *err) {
  static const char *const keys[] = {"format", "accepted", NULL};
  *out = (sd_baseline){.indent = USUAL_INDENT};
  sd_buffer_append(&out->text, text.data, text.size);
  SD_AUTO_DOCUMENT document = {0};
  SD_TRY(sd_document_parse(file, text, &document, err));
  if (document.root->kind == SD_NODE_EMPTY) return SD_OK;
  SD_TRY(sd_field_root(document.root, keys, SD_BASELINE_FORMAT, "the baseline", err));
  const sd_node *accepted = sd_node_get(document.root, "accepted");
  if (!accepted || accepted->kind == SD_NODE_EMPTY) return SD_OK;
  SD_TRY(sd_field_is(accepted, SD_NODE_LIST, "accepted", err));
  out->indent = accepted->column + 2;
  SD_EACH(entry, &accepted->entries) SD_TRY(read_entry(entry->value, SD_PUSH(&out->entries), err));
  out->saved_count = out->entries.count;
  return SD_OK;
}

void sd_baseline_free(sd_baseline *baseline) {
  SD_EACH(entry, &baseline->entries) {
    free(entry->reason);
    free(entry->check);
    free(entry->summary);
  }
  free(baseline->entries.items);
  sd_buffer_free(&baseline->text);
  *baseline = (sd_baseline){0};
}

// Marks every entry that accepts the finding, and returns the last one's reason, or NULL.
static const char *match(sd_baseline *baseline, const char *check, const sd_finding *finding) {
  const char *reason = NULL;
  SD_EACH(entry, &baseline->entries) {
    if (entry->fingerprint != finding->fingerprint) continue;
    if (entry->check && strcmp(entry->check, check) != 0) continue;
    entry->matched = true;
    reason = entry->reason;
  }
  return reason;
}

// Accepting a crash must also excuse the exit status that comes with it; accepting a leak must not.
static bool explains_failure(const sd_report *report, const sd_finding *finding) {
  if (finding->level != SD_LEVEL_ERROR || !report->failure) return false;
  bool killed = strstr(report->failure, "killed by") != NULL;
  return strcmp(finding->kind, "crash") == 0 ||
         (killed &&
          (strcmp(report->tool, "hang") == 0 || strcmp(finding->kind, "memory-error") == 0));
}

void sd_baseline_apply(sd_baseline *baseline, const char *check, sd_report *report) {
  SD_EACH(each, &report->findings) {
    sd_finding *finding = *each;
    const char *reason = match(baseline, check, finding);
    if (!reason) continue;
    if (explains_failure(report, finding)) {
      SD_AUTO_FREE char *failure = SD_MOVE(report->failure);
      sd_strings_add(&report->notes, "%s, which an accepted finding explains", failure);
    }
    finding->level = SD_LEVEL_WARNING;
    sd_set_text(&finding->accepted.reason, "%s", reason);
  }
}

void sd_baseline_accept(sd_baseline *baseline, const char *check, const sd_report *report,
                        const char *reason) {
  SD_EACH(each, &report->findings) {
    const sd_finding *finding = *each;
    if (finding->level != SD_LEVEL_ERROR || match(baseline, check, finding)) continue;
    *SD_PUSH(&baseline->entries) = (sd_acceptance){
        .fingerprint = finding->fingerprint,
        .reason = sd_copy_text(reason),
        .check = sd_copy_text(check),
        .summary = sd_format("%s: %s", finding->kind, sd_or_empty(finding->summary))};
  }
}

static void write_entries(const sd_baseline *baseline, size_t first, size_t indent,
                          const char *line_end, sd_buffer *out) {
  for (size_t i = first; i < baseline->entries.count; i++) {
    const sd_acceptance *entry = &baseline->entries.items[i];
    sd_buffer_printf(out, "%*sfingerprint: \"%s\"%s", (int)indent, "- ",
                     sd_format_fingerprint(entry->fingerprint).text, line_end);
    const char *fields[][2] = {
        {"check", entry->check}, {"summary", entry->summary}, {"reason", entry->reason}};
    for (size_t field = 0; field < SD_COUNT(fields); field++) {
      if (!fields[field][1]) continue;
      sd_buffer_printf(out, "%*s%s: ", (int)indent, "", fields[field][0]);
      sd_append_yaml(out, fields[field][1]);
      sd_buffer_printf(out, "%s", line_end);
    }
  }
}

static bool reads_back(const sd_baseline *baseline, sd_bytes text) {
  SD_AUTO_BASELINE again = {0};
  sd_error err;
  return sd_baseline_parse("", text, &again, &err) == SD_OK &&
         again.entries.count == baseline->entries.count;
}

bool sd_baseline_write(const sd_baseline *baseline, sd_buffer *out) {
  const sd_buffer *old = &baseline->text;
  if (old->size) {
    const char *line_end = memchr(old->data, '\r', old->size) ? "\r\n" : "\n";
    SD_AUTO_BUFFER longer = {0};
    sd_buffer_append(&longer, old->data, old->size);
    if (old->data[old->size - 1] != '\n') sd_buffer_printf(&longer, "%s", line_end);
    write_entries(baseline, baseline->saved_count, baseline->indent, line_end, &longer);
    if (reads_back(baseline, sd_buffer_bytes(&longer))) {
      sd_buffer_append(out, longer.data, longer.size);
      return true;
    }
  }
  sd_buffer_printf(out,
                   "# Findings that `shakedown gate` accepts. Remove each one when it is fixed.\n"
                   "format: %d\naccepted:\n",
                   SD_BASELINE_FORMAT);
  write_entries(baseline, 0, USUAL_INDENT, "\n", out);
  return !old->size;
}
