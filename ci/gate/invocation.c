#include "ci/gate/invocation.h"

#include "base/deadline.h"
#include "base/net.h"
#include "ci/gate/fields.h"
#include "ci/gate/ports.h"

static const sd_gate_tool *find_tool(const sd_gate_commands *commands, const char *key) {
  for (size_t i = 0; i < commands->count; i++)
    if (strcmp(commands->tools[i].form->key, key) == 0) return &commands->tools[i];
  abort();
}

void sd_invocation_tools(const sd_gate_commands *commands, sd_strings *out) {
  for (size_t i = 0; i < commands->count; i++)
    sd_strings_add(out, "%s", commands->tools[i].form->key);
}

// The key for what follows the options, or NULL.
static const char *operands_key(const sd_gate_tool *tool) {
  return tool->command->takes_command ? "command" : tool->form->operands_key;
}

// Appends every key to `keys`, and returns the option that is called `wanted`, if any.
static const sd_option *list_keys(const sd_gate_commands *commands, const sd_gate_tool *tool,
                                  const char *wanted, sd_strings *keys) {
  if (operands_key(tool)) sd_strings_add(keys, "%s", operands_key(tool));
  const sd_option *tables[] = {tool->command->options, commands->common};
  const sd_option *found = NULL;
  for (size_t i = 0; i < SD_COUNT(tables); i++) {
    for (const sd_option *option = tables[i]; option && option->name; option++) {
      // A check that only lists would pass without checking anything.
      if (strcmp(option->name, "list") == 0) continue;
      sd_strings_add(keys, "%s", option->name);
      if (strcmp(option->name, wanted) == 0) found = option;
    }
  }
  return found;
}

bool sd_invocation_has_key(const sd_gate_commands *commands, const char *tool, const char *key) {
  SD_AUTO_STRINGS keys = {0};
  list_keys(commands, find_tool(commands, tool), key, &keys);
  return sd_field_is_among(key, sd_strings_argv(&keys));
}

// Plain words run directly, so that the tools see the program itself and how it ends.
static void split_command(const char *line, sd_strings *out) {
  static const char *const built_in[] = {".",    ":",    "cd",     "command", "eval",
                                         "exec", "exit", "source", "time",    NULL};
  size_t size = strlen(line);
  while (size && line[size - 1] == '\n') size--;
  SD_AUTO_FREE char *trimmed = sd_format("%.*s", (int)size, line);
  SD_AUTO_STRINGS words = {0};
  for (const char *word = trimmed; *(word += strspn(word, " \t")); word += strcspn(word, " \t"))
    sd_strings_add(&words, "%.*s", (int)strcspn(word, " \t"), word);
  if (!words.count) return;
  bool plain = !strpbrk(trimmed, "|&;<>()$`\\\"'*?[]#~!{}\n") && !strchr(words.items[0], '=') &&
               !sd_field_is_among(words.items[0], built_in);
  sd_strings_add_all(out, plain ? sd_strings_argv(&words)
                                : (const char *const[]){"/bin/sh", "-c", trimmed, NULL});
}

static sd_status read_command(const sd_yaml_node *node, sd_invocation *out, sd_error *err) {
  if (node->kind == SD_YAML_TEXT) split_command(node->text, &out->operands);
  else SD_TRY(sd_field_texts(node, "command", &out->operands, err));
  if (out->operands.count && *out->operands.items[0]) return SD_OK;
  return sd_yaml_fail(node, err, "the command is empty");
}

static sd_status read_operands(sd_yaml_entry entry, sd_invocation *out, sd_error *err) {
  if (out->tool->command->takes_command) return read_command(entry.value, out, err);
  SD_TRY(sd_field_texts(entry.value, entry.key->text, &out->operands, err));
  const sd_check_form *form = out->tool->form;
  for (size_t i = 0; form->check_operand && i < out->operands.count; i++) {
    if (form->check_operand(out->operands.items[i], err) == SD_OK) continue;
    bool listed = entry.value->kind == SD_YAML_LIST;
    return sd_yaml_blame(listed ? entry.value->entries.items[i].value : entry.value, err);
  }
  return SD_OK;
}

// One with a placeholder for its port has to wait until the check starts.
static sd_status check_address(const sd_check_form *form, const sd_option *option,
                               const sd_yaml_node *node, sd_error *err) {
  sd_address address;
  if (!sd_field_is_among(option->name, form->addresses) || strstr(node->text, "@PORT") ||
      sd_address_parse(node->text, &address, err) == SD_OK)
    return SD_OK;
  return sd_yaml_blame(node, err);
}

static sd_status read_value(const sd_option *option, const sd_yaml_node *node, sd_invocation *out,
                            sd_error *err) {
  SD_TRY(sd_field_check(node, option, err));
  SD_TRY(check_address(out->tool->form, option, node, err));
  if (strcmp(option->name, "json") == 0) {
    out->json_path = sd_copy_text(node->text);
    return SD_OK;
  }
  sd_strings_add(&out->options, "--%s=%s", option->name, node->text);
  if (option->type != SD_OPTION_DURATION) return SD_OK;
  double seconds = 0;
  SD_TRY(sd_parse_duration(node->text, &seconds, err));
  out->stated_time_s += seconds;
  out->has_timeout |= strcmp(option->name, "timeout") == 0;
  return SD_OK;
}

static sd_status read_option(const sd_option *option, const sd_yaml_node *node, sd_invocation *out,
                             sd_error *err) {
  if (option->type == SD_OPTION_FLAG) {
    bool set = false;
    SD_TRY(sd_field_flag(node, option->name, &set, err));
    if (set) sd_strings_add(&out->options, "--%s", option->name);
    return SD_OK;
  }
  if (!option->repeatable || node->kind != SD_YAML_LIST) return read_value(option, node, out, err);
  SD_EACH(item, &node->entries) SD_TRY(read_value(option, item->value, out, err));
  return SD_OK;
}

static sd_status check_needs(const sd_gate_tool *tool, sd_yaml_entry section, sd_error *err) {
  for (size_t row = 0; row < SD_CHECK_NEEDS_MAX && tool->form->needs[row][0]; row++) {
    const char *first = tool->form->needs[row][0], *second = tool->form->needs[row][1];
    int given =
        !!sd_yaml_get(section.value, first) + (second && sd_yaml_get(section.value, second));
    if (given == 1) continue;
    if (!second) return sd_yaml_fail(section.key, err, "%s needs '%s'", tool->form->key, first);
    return sd_yaml_fail(section.key, err, "%s needs either '%s' or '%s'%s", tool->form->key, first,
                        second, given ? ", not both" : "");
  }
  return SD_OK;
}

static sd_status read_keys(const sd_gate_commands *commands, const sd_gate_tool *tool,
                           const sd_yaml_node *map, const sd_yaml_entry *left_out,
                           sd_invocation *out, sd_error *err) {
  *out = (sd_invocation){.tool = tool};
  SD_EACH(entry, &map->entries) {
    if (entry == left_out) continue;
    SD_AUTO_STRINGS keys = {0};
    const sd_option *option = list_keys(commands, tool, entry->key->text, &keys);
    SD_TRY(sd_field_known(entry->key, sd_strings_argv(&keys), tool->form->key, err));
    if (option) SD_TRY(read_option(option, entry->value, out, err));
    else SD_TRY(read_operands(*entry, out, err));
  }
  return SD_OK;
}

static sd_status ask_command(const sd_gate_commands *commands, const sd_gate_tool *tool,
                             const sd_invocation *invocation, sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  sd_invocation_argv(invocation, NULL, &argv);
  // Without a free port the check will say that it cannot run; the file is not to blame.
  if (sd_fill_ports(&argv, err) != SD_OK) return SD_OK;
  int skipped = strchr(tool->command->name, ' ') != NULL;
  SD_AUTO_ARGUMENTS arguments = {0};
  SD_TRY(sd_arguments_parse(tool->command, commands->common, (int)argv.count - skipped,
                            argv.items + skipped, &arguments, err));
  return tool->check_usage(&arguments, err);
}

// A command judges its line as a whole, so the mistake is in the key without which it is content.
static const sd_yaml_node *find_mistake(const sd_gate_commands *commands, const sd_gate_tool *tool,
                                        sd_yaml_entry section) {
  SD_EACH(entry, &section.value->entries) {
    SD_CLEANUP(sd_invocation_free) sd_invocation rest = {0};
    sd_error err;
    if (read_keys(commands, tool, section.value, entry, &rest, &err) == SD_OK &&
        ask_command(commands, tool, &rest, &err) == SD_OK)
      return entry->key;
  }
  return section.key;
}

sd_status sd_invocation_read(const sd_gate_commands *commands, sd_yaml_entry section,
                             sd_invocation *out, sd_error *err) {
  const sd_gate_tool *tool = find_tool(commands, section.key->text);
  *out = (sd_invocation){0};
  if (section.value->kind != SD_YAML_EMPTY && section.value->kind != SD_YAML_MAP)
    return sd_yaml_fail(section.value, err, "%s must hold keys\n  Write %s: {%s: ...}",
                        tool->form->key, tool->form->key,
                        operands_key(tool) ? operands_key(tool) : tool->form->needs[0][0]);
  SD_TRY(read_keys(commands, tool, section.value, NULL, out, err));
  SD_TRY(check_needs(tool, section, err));
  if (!tool->check_usage || ask_command(commands, tool, out, err) == SD_OK) return SD_OK;
  return sd_yaml_blame(find_mistake(commands, tool, section), err);
}

void sd_invocation_free(sd_invocation *invocation) {
  sd_strings_free(&invocation->options);
  sd_strings_free(&invocation->operands);
  free(invocation->json_path);
}

void sd_invocation_argv(const sd_invocation *invocation, const char *const *defaults,
                        sd_strings *out) {
  split_command(invocation->tool->command->name, out);
  sd_strings_add_all(out, defaults);
  sd_strings_add_all(out, sd_strings_argv(&invocation->options));
  if (invocation->operands.count) sd_strings_add(out, "--");
  sd_strings_add_all(out, sd_strings_argv(&invocation->operands));
}
