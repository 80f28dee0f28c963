#include "ci/gate/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/text.h"

sd_status sd_field_is(const sd_yaml_node *node, sd_yaml_kind kind, const char *what,
                      sd_error *err) {
  static const char *const names[] = {"empty", "a single value", "a list", "a mapping of keys"};
  if (node->kind == kind) return SD_OK;
  return sd_yaml_fail(node, err, "%s is %s, and must be %s%s", what, names[node->kind], names[kind],
                      kind != SD_YAML_TEXT || node->kind == SD_YAML_EMPTY
                          ? ""
                          : "\n  If it is text that holds : [ or {, quote it");
}

sd_status sd_field_check(const sd_yaml_node *node, const sd_option *option, sd_error *err) {
  SD_TRY(sd_field_is(node, SD_YAML_TEXT, option->name, err));
  if (sd_option_check(option, node->text, err) == SD_OK) return SD_OK;
  sd_error_prefix(err, "%s", option->name);
  return sd_yaml_blame(node, err);
}

// 1 for a word that YAML reads as true, 0 for false, and -1 for any other.
static int truth_of(const char *word) {
  static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
  for (size_t i = 0; i < SD_COUNT(words); i++)
    if (strcasecmp(word, words[i]) == 0) return (int)(i % 2);
  return -1;
}

sd_status sd_field_flag(const sd_yaml_node *node, const char *what, bool *out, sd_error *err) {
  int truth = node->kind == SD_YAML_TEXT ? truth_of(node->text) : -1;
  if (truth < 0) return sd_yaml_fail(node, err, "%s must be true or false", what);
  *out = truth;
  return SD_OK;
}

sd_status sd_field_texts(const sd_yaml_node *node, const char *what, sd_strings *out,
                         sd_error *err) {
  if (node->kind != SD_YAML_LIST) {
    SD_TRY(sd_field_is(node, SD_YAML_TEXT, what, err));
    sd_strings_add(out, "%s", node->text);
    return SD_OK;
  }
  SD_AUTO_FREE char *item = sd_format("an item of %s", what);
  SD_EACH(entry, &node->entries) {
    SD_TRY(sd_field_is(entry->value, SD_YAML_TEXT, item, err));
    sd_strings_add(out, "%s", entry->value->text);
  }
  return SD_OK;
}

sd_status sd_field_required(const sd_yaml_node *map, const char *key, const char *what,
                            const char **out, sd_error *err) {
  const sd_yaml_node *node = sd_yaml_get(map, key);
  if (!node) return sd_yaml_fail(map, err, "%s has no '%s'", what, key);
  SD_TRY(sd_field_is(node, SD_YAML_TEXT, key, err));
  if (!node->text[strspn(node->text, " \t\n")]) return sd_yaml_fail(node, err, "%s is blank", key);
  *out = node->text;
  return SD_OK;
}

bool sd_field_is_among(const char *key, const char *const *keys) {
  for (; *keys; keys++)
    if (strcmp(key, *keys) == 0) return true;
  return false;
}

sd_status sd_field_known(const sd_yaml_node *key, const char *const *keys, const char *what,
                         sd_error *err) {
  if (sd_field_is_among(key->text, keys)) return SD_OK;
  sd_nearest nearest = {.typed = key->text + strspn(key->text, "-")};
  SD_AUTO_BUFFER all = {0};
  for (; *keys; keys++) {
    sd_nearest_offer(&nearest, *keys);
    sd_buffer_printf(&all, "%s%s", all.size ? ", " : "", *keys);
  }
  if (strchr(key->text, ':'))
    return sd_yaml_fail(key, err, "unknown key '%.80s' in %s\n  Put a space after the colon",
                        key->text, what);
  return sd_yaml_fail(key, err, "unknown key '%.80s' in %s\n  Did you mean '%s'? The keys are: %s",
                      key->text, what, nearest.best, sd_buffer_text(&all));
}

static sd_status check_format(const sd_yaml_node *format, int newest, const char *what,
                              sd_error *err) {
  SD_TRY(sd_field_check(
      format, &(sd_option){"format", SD_OPTION_INTEGER, .min = 1, .max = INT32_MAX}, err));
  if (strtol(format->text, NULL, 10) <= newest) return SD_OK;
  return sd_yaml_fail(format, err,
                      "%s is in format %s, and this shakedown reads up to format %d\n"
                      "  Open it with a newer shakedown",
                      what, format->text, newest);
}

sd_status sd_field_root(const sd_yaml_node *root, const char *const *keys, int newest,
                        const char *what, sd_error *err) {
  SD_TRY(sd_field_is(root, SD_YAML_MAP, what, err));
  // The number comes first, since a newer format has keys that this one lacks.
  const sd_yaml_node *format = sd_yaml_get(root, "format");
  if (format) SD_TRY(check_format(format, newest, what, err));
  SD_EACH(entry, &root->entries) {
    const char *key = entry->key->text;
    if (*key != '.' && strncmp(key, "x-", 2) != 0)
      SD_TRY(sd_field_known(entry->key, keys, what, err));
  }
  if (format) return SD_OK;
  return sd_yaml_fail(root, err, "%s has no 'format'\n  Start it with the line: format: %d", what,
                      newest);
}

static bool needs_no_quotes(const char *text) {
  if (!isalpha((uint8_t)*text) && *text != '/' && strncmp(text, "./", 2) != 0) return false;
  for (const char *c = text; *c; c++)
    if (!isalnum((uint8_t)*c) && !strchr("_./-", *c) && (*c != ' ' || !c[1])) return false;
  return truth_of(text) < 0 && strcasecmp(text, "null") != 0;
}

void sd_append_yaml(sd_buffer *out, const char *text) {
  if (needs_no_quotes(text)) {
    sd_buffer_printf(out, "%s", text);
    return;
  }
  sd_buffer_printf(out, "\"");
  for (sd_bytes rest = sd_bytes_of(text); rest.size;) {
    uint32_t c = 0;
    size_t size = sd_utf8_decode(rest, &c);
    bool hidden = c < 0x20 || (c >= 0x7f && c <= 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
                  c == 0xfeff || c == 0xfffe || c == 0xffff;
    if (!size) sd_buffer_printf(out, "\\\\x%02x", *rest.data);
    else if (c == '\n') sd_buffer_printf(out, "\\n");
    else if (hidden) sd_buffer_printf(out, "\\u%04" PRIx32, c);
    else if (c == '"' || c == '\\') sd_buffer_printf(out, "\\%c", (int)c);
    else sd_buffer_append(out, rest.data, size);
    size += !size;
    rest = (sd_bytes){rest.data + size, rest.size - size};
  }
  sd_buffer_printf(out, "\"");
}
