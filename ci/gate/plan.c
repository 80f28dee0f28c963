#include "ci/gate/plan.h"

#include "base/deadline.h"
#include "base/file.h"
#include "ci/gate/fields.h"

static sd_status read_budget(const sd_yaml_node *map, double *budget_s, sd_error *err) {
  const sd_yaml_node *node = sd_yaml_get(map, "budget");
  if (!node) return SD_OK;
  SD_TRY(sd_field_check(node, &(sd_option){"budget", SD_OPTION_DURATION}, err));
  return sd_parse_duration(node->text, budget_s, err);
}

// Adds the variables that `env` does not have yet.
static sd_status read_env(const sd_yaml_node *map, sd_strings *env, sd_error *err) {
  const sd_yaml_node *node = sd_yaml_get(map, "env");
  if (!node) return SD_OK;
  SD_TRY(sd_field_is(node, SD_YAML_MAP, "env", err));
  SD_EACH(entry, &node->entries) {
    const char *name = entry->key->text;
    if (!*name || strchr(name, '='))
      return sd_yaml_fail(entry->key, err, "'%.80s' cannot name a variable", name);
    SD_TRY(sd_field_is(entry->value, SD_YAML_TEXT, name, err));
    bool known = false;
    SD_EACH(setting, env) {
      known |= strcspn(*setting, "=") == strlen(name) && strncmp(*setting, name, strlen(name)) == 0;
    }
    if (!known) sd_strings_add(env, "%s=%s", name, entry->value->text);
  }
  return SD_OK;
}

static sd_status check_own_keys(const sd_gate_commands *commands, const sd_yaml_node *node,
                                const char *tool, sd_error *err) {
  SD_AUTO_STRINGS keys = {0};
  sd_strings_add_all(&keys, (const char *const[]){"name", "budget", "env", "alone", NULL});
  sd_invocation_tools(commands, &keys);
  SD_EACH(entry, &node->entries) {
    const char *key = entry->key->text;
    if (sd_field_is_among(key, sd_strings_argv(&keys))) continue;
    if (tool && sd_invocation_has_key(commands, tool, key))
      return sd_yaml_fail(entry->key, err, "'%s' is a key of %s\n  Indent it under '%s:'", key,
                          tool, tool);
    SD_TRY(sd_field_known(entry->key, sd_strings_argv(&keys), "a check", err));
  }
  return SD_OK;
}

static sd_status read_invocation(const sd_gate_commands *commands, const sd_yaml_node *node,
                                 sd_invocation *out, sd_error *err) {
  SD_AUTO_STRINGS tools = {0};
  sd_invocation_tools(commands, &tools);
  const sd_yaml_entry *section = NULL;
  SD_EACH(entry, &node->entries) {
    if (!sd_field_is_among(entry->key->text, sd_strings_argv(&tools))) continue;
    if (section)
      return sd_yaml_fail(entry->key, err,
                          "this check has both '%s' and '%s'\n  Make a check for each",
                          section->key->text, entry->key->text);
    section = entry;
  }
  SD_TRY(check_own_keys(commands, node, section ? section->key->text : NULL, err));
  if (section) return sd_invocation_read(commands, *section, out, err);
  SD_AUTO_BUFFER all = {0};
  SD_EACH(tool, &tools) sd_buffer_printf(&all, "%s%s", all.size ? ", " : "", *tool);
  return sd_yaml_fail(node, err, "this check has no command\n  Give it one of: %s",
                      sd_buffer_text(&all));
}

static sd_status read_check(const sd_gate_commands *commands, const sd_yaml_node *root,
                            const sd_yaml_node *node, sd_plan *plan, sd_error *err) {
  SD_TRY(sd_field_is(node, SD_YAML_MAP, "a check", err));
  sd_gate_check *check = SD_PUSH(&plan->checks);
  check->line = node->line;
  SD_TRY(read_invocation(commands, node, &check->invocation, err));
  const char *name = NULL;
  SD_TRY(sd_field_required(node, "name", "this check", &name, err));
  const sd_gate_check *twin = sd_plan_find(plan, name);
  if (twin)
    return sd_yaml_fail(node, err, "the check on line %zu is also named '%.80s'\n  Rename one",
                        twin->line, name);
  check->name = sd_copy_text(name);
  check->budget_s = SD_GATE_ALLOWANCE_S + check->invocation.stated_time_s;
  SD_TRY(read_budget(root, &check->budget_s, err));
  SD_TRY(read_budget(node, &check->budget_s, err));
  SD_TRY(read_env(node, &check->env, err));
  SD_TRY(read_env(root, &check->env, err));
  const sd_yaml_node *alone = sd_yaml_get(node, "alone");
  return alone ? sd_field_flag(alone, "alone", &check->alone, err) : SD_OK;
}

static sd_status read_checks(const sd_gate_commands *commands, const sd_yaml_node *root,
                             sd_plan *plan, sd_error *err) {
  const sd_yaml_node *checks = sd_yaml_get(root, "checks");
  if (checks && checks->kind == SD_YAML_MAP)
    return sd_yaml_fail(checks, err, "checks must be a list\n  Start each with: - name: ...");
  if (!checks || !checks->entries.count)
    return sd_yaml_fail(checks ? checks : root, err,
                        "there are no checks\n  List at least one under 'checks:'");
  if (checks->entries.count > SD_GATE_CHECKS_MAX)
    return sd_yaml_fail(checks, err, "there are more than %d checks", SD_GATE_CHECKS_MAX);
  SD_EACH(entry, &checks->entries) SD_TRY(read_check(commands, root, entry->value, plan, err));
  return SD_OK;
}

static sd_status read_settings(const sd_yaml_node *root, sd_plan *plan, sd_error *err) {
  static const sd_option jobs_option = {"jobs", SD_OPTION_INTEGER, .min = 1,
                                        .max = SD_GATE_JOBS_MAX};
  const sd_yaml_node *jobs = sd_yaml_get(root, "jobs"), *baseline = sd_yaml_get(root, "baseline");
  if (jobs) SD_TRY(sd_field_check(jobs, &jobs_option, err));
  plan->jobs = jobs ? strtoul(jobs->text, NULL, 10) : 1;
  if (baseline) SD_TRY(sd_field_check(baseline, &(sd_option){"baseline", SD_OPTION_PATH}, err));
  plan->baseline = baseline ? sd_copy_text(baseline->text) : NULL;
  return SD_OK;
}

sd_status sd_plan_parse(const sd_gate_commands *commands, const char *file, sd_bytes text,
                        sd_plan *out, sd_error *err) {
  static const char *const keys[] = {"format", "checks", "jobs", "budget", "env", "baseline", NULL};
  int folder_size = (int)(sd_base_name(file) - file);
  *out = (sd_plan){.file = sd_copy_text(file), .folder = sd_format("%.*s", folder_size, file)};
  SD_AUTO_DOCUMENT document = {0};
  SD_TRY(sd_document_parse(file, text, &document, err));
  SD_TRY(sd_field_root(document.root, keys, SD_GATE_FORMAT, "the gate file", err));
  SD_TRY(read_settings(document.root, out, err));
  return read_checks(commands, document.root, out, err);
}

void sd_plan_free(sd_plan *plan) {
  SD_EACH(check, &plan->checks) {
    free(check->name);
    sd_invocation_free(&check->invocation);
    sd_strings_free(&check->env);
  }
  free(plan->checks.items);
  free(plan->file);
  free(plan->folder);
  free(plan->baseline);
  *plan = (sd_plan){0};
}

const sd_gate_check *sd_plan_find(const sd_plan *plan, const char *name) {
  SD_EACH(check, &plan->checks) {
    if (check->name && strcmp(check->name, name) == 0) return check;
  }
  return NULL;
}

char *sd_plan_path(const sd_plan *plan, const char *path) {
  return sd_format("%s%s", *path == '/' ? "" : plan->folder, path);
}
