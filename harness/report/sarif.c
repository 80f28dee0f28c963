// SARIF 2.1.0, for code scanning services.
#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/program.h"
#include "base/text.h"
#include "report/formats.h"
#include "report/kinds.h"
#include "report/stacks.h"
#include "report/wording.h"

enum { STACKS_MAX = 32 };

static json_t *add_object(json_t *parent, const char *key) {
  return key ? sd_json_set(parent, key, json_object()) : sd_json_append(parent, json_object());
}

// Braces would be read as placeholders, and "[text](target)" as a link (sections 3.11.5 and 6).
static void set_message(json_t *parent, const char *key, const char *text) {
  SD_AUTO_BUFFER printable = {0};
  SD_AUTO_BUFFER escaped = {0};
  sd_append_printable(&printable, sd_bytes_of(text), true);
  text = sd_buffer_text(&printable);
  bool has_link = strstr(text, "](") != NULL;
  for (; *text; text++) {
    if (*text == '{' || *text == '}') sd_buffer_append(&escaped, text, 1);
    if (has_link && strchr("[]\\", *text)) sd_buffer_printf(&escaped, "\\");
    sd_buffer_append(&escaped, text, 1);
  }
  sd_json_set_text(add_object(parent, key), "text", sd_buffer_text(&escaped));
}

static void set_uri(json_t *location, const char *path, const char *suffix) {
  SD_AUTO_BUFFER uri = {0};
  if (*path == '/') sd_buffer_printf(&uri, "file://");
  for (const uint8_t *c = (const uint8_t *)path; *c; c++)
    sd_buffer_printf(&uri, isalnum(*c) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
  sd_buffer_printf(&uri, "%s", suffix);
  sd_json_set_text(location, "uri", sd_buffer_text(&uri));
}

// `path` as seen from `root` if it lies inside, else unchanged. `root` has no slash at its end.
static const char *path_from(const char *root, const char *path) {
  size_t size = strlen(root);
  if (size && strncmp(path, root, size) == 0 && path[size] == '/')
    path += size + strspn(path + size, "/");
  while (strncmp(path, "./", 2) == 0) path += 1 + strspn(path + 1, "/");
  return path;
}

static void set_place(json_t *location, const char *root, const char *path, int64_t line) {
  json_t *physical = add_object(location, "physicalLocation");
  json_t *artifact = add_object(physical, "artifactLocation");
  path = path_from(root, path);
  set_uri(artifact, path, "");
  if (*path != '/') sd_json_set_text(artifact, "uriBaseId", "SRCROOT");
  if (line > 0) sd_json_set_integer(add_object(physical, "region"), "startLine", line);
}

static void set_frame(json_t *location, const char *root, const sd_frame *frame) {
  if (frame->file) set_place(location, root, frame->file, frame->line);
  if (!frame->function) return;
  json_t *logical = add_object(sd_json_set(location, "logicalLocations", json_array()), NULL);
  sd_json_set_text(logical, "fullyQualifiedName", frame->function);
  sd_json_set_text(logical, "kind", "function");
}

static bool is_in_repository(const char *root, const sd_frame *frame) {
  const char *path = path_from(root, frame->file);
  return *path != '/' && sd_frame_is_users(frame) && access(path, F_OK) == 0;
}

// A service can show only a file of the repository, so those beat the user's other files, and those
// a library's sources. 0 for a frame that cannot be the place.
static int frame_merit(const char *root, const sd_frame *frame) {
  if (!frame->file || frame->line < 1 || !sd_frame_is_own_code(frame)) return 0;
  return 1 + sd_frame_is_users(frame) + is_in_repository(root, frame);
}

static const sd_frame *best_frame(const char *root, const sd_stack_groups *stacks) {
  const sd_frame *best = NULL;
  int best_merit = 0;
  SD_EACH(group, &stacks->groups) {
    SD_EACH(frame, &group->stack->frames) {
      int merit = frame_merit(root, frame);
      if (merit <= best_merit) continue;
      best = frame;
      best_merit = merit;
    }
  }
  return best;
}

// The last word of the command that is a file here, as a script is; else the program's name.
static const char *command_file(const char *root, const sd_report *report) {
  for (size_t i = report->command.count; i-- > 0;) {
    const char *path = path_from(root, report->command.items[i]);
    struct stat status;
    if (*path != '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode)) return path;
  }
  const char *program = report->command.count ? sd_base_name(report->command.items[0]) : "";
  return *program ? program : "shakedown";
}

// GitHub refuses the whole file if one result has no location.
static void add_location(json_t *result, const char *root, const sd_report *report,
                         const sd_finding *finding, const sd_stack_groups *stacks) {
  const sd_frame *best = best_frame(root, stacks);
  json_t *location = add_object(sd_json_set(result, "locations", json_array()), NULL);
  if (best) set_frame(location, root, best);
  else if (finding->gate.file) set_place(location, root, finding->gate.file, finding->gate.line);
  else set_place(location, root, finding->input ? finding->input : command_file(root, report), 1);
}

static void add_stack(json_t *stacks, const char *root, const sd_stack_group *group) {
  SD_AUTO(json_t) *stack = sd_must(json_object());
  SD_AUTO_FREE char *heading = sd_describe_stack_group(group);
  set_message(stack, "message", heading);
  json_t *frames = sd_json_set(stack, "frames", json_array());
  SD_EACH(frame, &group->stack->frames) {
    json_t *entry = add_object(frames, NULL);
    set_frame(add_object(entry, "location"), root, frame);
    sd_json_set_text(entry, "module", frame->module);
    if (group->stack->tid) sd_json_set_integer(entry, "threadId", group->stack->tid);
  }
  // The schema forbids twins, and stacks may differ only in what SARIF has no field for.
  for (size_t i = 0; i < json_array_size(stacks); i++)
    if (json_equal(json_array_get(stacks, i), stack)) return;
  sd_json_append(stacks, SD_MOVE(stack));
}

static void set_result_message(json_t *result, const sd_finding *finding) {
  SD_AUTO_BUFFER text = {0};
  bool summarised = finding->summary && *finding->summary;
  sd_buffer_printf(&text, "%s", summarised ? finding->summary : finding->kind);
  SD_AUTO_PARTS parts = sd_finding_parts(finding);
  SD_EACH(part, &parts) {
    SD_EACH(entry, &part->entries) sd_buffer_printf(&text, "\n%s: %s", part->label, *entry);
  }
  set_message(result, "message", sd_buffer_text(&text));
}

static void add_result(json_t *results, const char *root, const sd_report *report,
                       const sd_finding *finding) {
  json_t *result = add_object(results, NULL);
  sd_json_set_text(result, "ruleId", finding->kind);
  // GitHub ignores suppressions, but lets no note fail a check.
  sd_json_set_text(result, "level",
                   sd_finding_accepted(finding) ? "note" : sd_level_name(finding->level));
  set_result_message(result, finding);
  SD_AUTO_STACK_GROUPS groups = sd_group_stacks(finding, STACKS_MAX);
  add_location(result, root, report, finding, &groups);
  sd_fingerprint_text fingerprint = sd_format_fingerprint(finding->fingerprint);
  sd_json_set_text(add_object(result, "fingerprints"), "shakedown/v1", fingerprint.text);
  json_t *partial = add_object(result, "partialFingerprints");
  sd_json_set_text(partial, "shakedown/v1", fingerprint.text);
  sd_json_set_text(partial, "primaryLocationLineHash",
                   fingerprint.text); // the one that GitHub reads
  json_t *stacks = sd_json_set(result, "stacks", json_array());
  SD_EACH(group, &groups.groups) add_stack(stacks, root, group);
  json_t *suppressions = sd_json_set(result, "suppressions", json_array());
  if (sd_finding_accepted(finding)) {
    json_t *suppression = add_object(suppressions, NULL);
    sd_json_set_text(suppression, "kind", "external");
    sd_json_set_text(suppression, "justification", sd_finding_accepted(finding));
  }
  sd_json_set_text(add_object(result, "properties"), "certainty",
                   sd_certainty_name(finding->certainty));
}

static void add_driver(json_t *run, const sd_report *report) {
  json_t *driver = add_object(add_object(run, "tool"), "driver");
  sd_json_set_text(driver, "name", "shakedown");
  sd_json_set_text(driver, "semanticVersion", sd_version());
  json_t *rules = sd_json_set(driver, "rules", json_array());
  for (const sd_kind *kind = sd_kinds; kind->name; kind++) {
    bool used = false;
    SD_EACH(finding, &report->findings) used |= strcmp((*finding)->kind, kind->name) == 0;
    if (!used) continue;
    json_t *rule = add_object(rules, NULL);
    sd_json_set_text(rule, "id", kind->name);
    set_message(rule, "shortDescription", kind->meaning);
    set_message(rule, "fullDescription", kind->meaning);
    set_message(rule, "help", "The result says what was seen, and what to try.");
  }
}

static void add_notification(json_t *notifications, const char *level, const char *text) {
  json_t *notification = add_object(notifications, NULL);
  sd_json_set_text(notification, "level", level);
  set_message(notification, "message", text);
}

static void add_invocation(json_t *run, const sd_report *report) {
  json_t *invocation = add_object(sd_json_set(run, "invocations", json_array()), NULL);
  sd_verdict verdict = sd_report_verdict(report);
  bool judged = !report->unseen.count && verdict != SD_VERDICT_FAILED;
  sd_json_set(invocation, "executionSuccessful", json_boolean(judged));
  sd_json_set_integer(invocation, "exitCode", verdict);
  sd_json_set_text(invocation, "exitCodeDescription", sd_verdict_name(verdict));
  json_t *notifications = sd_json_set(invocation, "toolExecutionNotifications", json_array());
  SD_EACH(unseen, &report->unseen) add_notification(notifications, "error", *unseen);
  if (report->failure) add_notification(notifications, "error", report->failure);
  SD_EACH(note, &report->notes) add_notification(notifications, "note", *note);
}

void sd_render_sarif(const sd_report *report, sd_buffer *out) {
  char root[PATH_MAX];
  if (!getcwd(root, sizeof root) || strcmp(root, "/") == 0) root[0] = '\0';
  SD_AUTO(json_t) *log = sd_must(json_object());
  sd_json_set_text(log, "$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                   "sarif-schema-2.1.0.json");
  sd_json_set_text(log, "version", "2.1.0");
  json_t *run = add_object(sd_json_set(log, "runs", json_array()), NULL);
  add_driver(run, report);
  if (*root) set_uri(add_object(add_object(run, "originalUriBaseIds"), "SRCROOT"), root, "/");
  add_invocation(run, report);
  json_t *results = sd_json_set(run, "results", json_array());
  SD_EACH(finding, &report->findings) add_result(results, root, report, *finding);
  sd_json_write(log, out);
}
