#include "ci/gate/document.h"

#include <yaml.h>

#include "base/file.h"

typedef struct anchor {
  char *name;
  const sd_yaml_node *node;
} anchor;

// libyaml's own loader has no limit on nesting, and lets an alias refer to its own container.
typedef struct reader {
  yaml_parser_t parser;
  sd_bytes text;
  sd_document *document;
  SD_LIST(anchor) anchors;
} reader;

static void reader_free(reader *self) {
  yaml_parser_delete(&self->parser);
  SD_EACH(each, &self->anchors) free(each->name);
  free(self->anchors.items);
}

static size_t line_at(sd_bytes text, size_t offset) {
  size_t line = 1;
  for (size_t i = 0; i < offset && i < text.size; i++) line += text.data[i] == '\n';
  return line;
}

static sd_bytes line_of(sd_bytes text, size_t line) {
  size_t at = 0, size = 0;
  for (; at < text.size && line > 1; at++) line -= text.data[at] == '\n';
  while (at + size < text.size && text.data[at + size] != '\n') size++;
  return size ? (sd_bytes){text.data + at, size} : sd_bytes_of("");
}

// What an editor or a web page does to a file is invisible, or not what libyaml complains of.
static const char *pasting_mistake(sd_bytes line) {
  size_t indent = 0;
  while (indent < line.size && line.data[indent] == ' ') indent++;
  if (indent < line.size && line.data[indent] == '\t')
    return "the line is indented with a tab\n  Indent with spaces";
  if (line.size >= 3 && memcmp(line.data, "```", 3) == 0)
    return "this is a Markdown fence\n  Remove the lines that start with ```";
  if (memmem(line.data, line.size, "\xc2\xa0", 2))
    return "the line holds a no-break space\n  Replace it with an ordinary one";
  return NULL;
}

static sd_status syntax_error(const reader *self, sd_error *err) {
  const yaml_parser_t *parser = &self->parser;
  const char *problem = parser->problem ? parser->problem : "out of memory";
  sd_yaml_node place = {.file = self->document->file, .line = parser->problem_mark.line + 1};
  if (parser->error == YAML_READER_ERROR) {
    place.line = line_at(self->text, parser->problem_offset);
    return sd_yaml_fail(&place, err, "%s\n  Save the file as UTF-8 text", problem);
  }
  for (size_t back = 0; back < 2 && back < place.line; back++) {
    const char *mistake = pasting_mistake(line_of(self->text, place.line - back));
    if (!mistake) continue;
    place.line -= back;
    return sd_yaml_fail(&place, err, "%s", mistake);
  }
  const char *remedy = "Check the indentation, and quote any value that holds : # [ ] { } or ,";
  sd_bytes line = line_of(self->text, place.line);
  if (memchr(line.data, '"', line.size) && memchr(line.data, '\\', line.size))
    remedy = "Put text with backslashes in 'single quotes'";
  if (!parser->context || parser->context_mark.line == parser->problem_mark.line)
    return sd_yaml_fail(&place, err, "not YAML: %s\n  %s", problem, remedy);
  return sd_yaml_fail(&place, err, "not YAML: %s (%s, from line %zu)\n  %s", problem,
                      parser->context, parser->context_mark.line + 1, remedy);
}

#define AUTO_EVENT SD_CLEANUP(yaml_event_delete) yaml_event_t

static sd_status next_event(reader *self, yaml_event_t *event, sd_error *err) {
  return yaml_parser_parse(&self->parser, event) ? SD_OK : syntax_error(self, err);
}

static sd_yaml_node *new_node(reader *self, yaml_mark_t mark) {
  sd_yaml_node *node = sd_alloc(1, sizeof *node);
  *node = (sd_yaml_node){.file = self->document->file,
                         .line = mark.line + 1,
                         .column = mark.column,
                         .expanded_values = 1};
  *SD_PUSH(&self->document->nodes) = node;
  return node;
}

static sd_status read_scalar(const yaml_event_t *event, sd_yaml_node *node, sd_error *err) {
  static const char *const nothing[] = {"", "~", "null", "Null", "NULL"};
  const char *text = (const char *)event->data.scalar.value;
  if (strlen(text) != event->data.scalar.length)
    return sd_yaml_fail(node, err, "the text holds a NUL character");
  node->kind = SD_YAML_TEXT;
  node->text = sd_copy_text(text);
  node->expanded_text = event->data.scalar.length;
  for (size_t i = 0; i < SD_COUNT(nothing); i++)
    if (event->data.scalar.plain_implicit && strcmp(text, nothing[i]) == 0)
      node->kind = SD_YAML_EMPTY;
  return SD_OK;
}

static sd_status add_entry(sd_yaml_node *parent, const sd_yaml_node *key, const sd_yaml_node *value,
                           sd_error *err) {
  if (key && parent->entries.count == SD_DOCUMENT_KEYS_MAX)
    return sd_yaml_fail(key, err, "a mapping has more than %d keys", SD_DOCUMENT_KEYS_MAX);
  parent->expanded_values += value->expanded_values;
  parent->expanded_text += value->expanded_text + (key ? key->expanded_text : 0);
  if (parent->expanded_values > SD_DOCUMENT_VALUES_MAX ||
      parent->expanded_text > SD_DOCUMENT_TEXT_MAX)
    return sd_yaml_fail(parent, err,
                        "with its aliases expanded this is over the limit of %d values or %d MiB",
                        SD_DOCUMENT_VALUES_MAX, SD_DOCUMENT_TEXT_MAX >> 20);
  *SD_PUSH(&parent->entries) = (sd_yaml_entry){key, value};
  return SD_OK;
}

static sd_status merge_one(sd_yaml_node *map, const sd_yaml_node *source, sd_error *err) {
  if (source->kind != SD_YAML_MAP)
    return sd_yaml_fail(map, err, "'<<' takes a mapping, or a list of mappings");
  SD_EACH(entry, &source->entries) {
    if (!sd_yaml_get(map, entry->key->text)) SD_TRY(add_entry(map, entry->key, entry->value, err));
  }
  return SD_OK;
}

// The mapping's own keys win, and then those of earlier sources.
static sd_status merge(sd_yaml_node *map, const sd_yaml_node *sources, sd_error *err) {
  if (sources->kind != SD_YAML_LIST) return merge_one(map, sources, err);
  SD_EACH(source, &sources->entries) SD_TRY(merge_one(map, source->value, err));
  return SD_OK;
}

static sd_status read_node(reader *self, size_t depth, const sd_yaml_node **out, sd_error *err);

static sd_status read_list(reader *self, size_t depth, sd_yaml_node *list, sd_error *err) {
  list->kind = SD_YAML_LIST;
  for (;;) {
    const sd_yaml_node *item = NULL;
    SD_TRY(read_node(self, depth + 1, &item, err));
    if (!item) return SD_OK;
    SD_TRY(add_entry(list, NULL, item, err));
  }
}

static sd_status read_map(reader *self, size_t depth, sd_yaml_node *map, sd_error *err) {
  map->kind = SD_YAML_MAP;
  const sd_yaml_node *merged = NULL;
  for (;;) {
    const sd_yaml_node *key = NULL, *value = NULL;
    SD_TRY(read_node(self, depth + 1, &key, err));
    if (!key) return merged ? merge(map, merged, err) : SD_OK;
    if (key->kind != SD_YAML_TEXT) return sd_yaml_fail(key, err, "a key must be a word");
    SD_TRY(read_node(self, depth + 1, &value, err));
    bool merges = strcmp(key->text, "<<") == 0;
    const sd_yaml_node *earlier = merges ? merged : sd_yaml_get(map, key->text);
    if (earlier || !value)
      return sd_yaml_fail(
          key, err, "'%.80s' is given twice\n  Remove one, or start a new item with -", key->text);
    if (merges) merged = value;
    else SD_TRY(add_entry(map, key, value, err));
  }
}

static sd_status read_alias(reader *self, const yaml_event_t *event, const sd_yaml_node **out,
                            sd_error *err) {
  const char *name = (const char *)event->data.alias.anchor;
  SD_EACH(each, &self->anchors) {
    if (strcmp(each->name, name) == 0) *out = each->node;
  }
  if (*out) return SD_OK;
  return sd_yaml_fail(new_node(self, event->start_mark), err,
                      "no anchor &%.80s ends before this alias\n  If it is text, quote it", name);
}

static sd_status finish_node(reader *self, const sd_yaml_node *node, const yaml_char_t *name,
                             const yaml_char_t *tag, sd_error *err) {
  static const char standard[] = "tag:yaml.org,2002:";
  if (tag && strncmp((const char *)tag, standard, sizeof standard - 1) != 0)
    return sd_yaml_fail(node, err, "'%.80s' is read as a YAML tag\n  If it is text, quote it", tag);
  if (!name) return SD_OK;
  if (self->anchors.count == SD_DOCUMENT_ANCHORS_MAX)
    return sd_yaml_fail(node, err, "there are more than %d anchors", SD_DOCUMENT_ANCHORS_MAX);
  *SD_PUSH(&self->anchors) = (anchor){sd_copy_text((const char *)name), node};
  return SD_OK;
}

// *out stays NULL at the end of the enclosing list or mapping.
static sd_status read_node(reader *self, size_t depth, const sd_yaml_node **out, sd_error *err) {
  AUTO_EVENT event = {0};
  SD_TRY(next_event(self, &event, err));
  if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT) return SD_OK;
  if (event.type == YAML_ALIAS_EVENT) return read_alias(self, &event, out, err);
  sd_yaml_node *node = new_node(self, event.start_mark);
  *out = node;
  if (depth > SD_DOCUMENT_DEPTH_MAX)
    return sd_yaml_fail(node, err, "this is nested more than %d deep", SD_DOCUMENT_DEPTH_MAX);
  if (event.type == YAML_SCALAR_EVENT) {
    SD_TRY(read_scalar(&event, node, err));
    return finish_node(self, node, event.data.scalar.anchor, event.data.scalar.tag, err);
  }
  if (event.type == YAML_SEQUENCE_START_EVENT) {
    SD_TRY(read_list(self, depth, node, err));
    return finish_node(self, node, event.data.sequence_start.anchor, event.data.sequence_start.tag,
                       err);
  }
  SD_TRY(read_map(self, depth, node, err));
  return finish_node(self, node, event.data.mapping_start.anchor, event.data.mapping_start.tag,
                     err);
}

static sd_status read_stream(reader *self, sd_error *err) {
  for (;;) {
    AUTO_EVENT event = {0};
    SD_TRY(next_event(self, &event, err));
    if (event.type == YAML_STREAM_END_EVENT) return SD_OK;
    if (event.type != YAML_DOCUMENT_START_EVENT) continue;
    const sd_yaml_node *root = NULL;
    SD_TRY(read_node(self, 1, &root, err));
    if (!root || root->kind == SD_YAML_EMPTY) continue;
    if (self->document->root->kind != SD_YAML_EMPTY)
      return sd_yaml_fail(root, err, "a second document starts here\n  Remove the --- line");
    self->document->root = root;
  }
}

sd_status sd_document_parse(const char *file, sd_bytes text, sd_document *out, sd_error *err) {
  *out = (sd_document){.file = sd_copy_text(file)};
  SD_CLEANUP(reader_free) reader self = {.text = text, .document = out};
  out->root = new_node(&self, (yaml_mark_t){0});
  if (!yaml_parser_initialize(&self.parser)) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  yaml_parser_set_input_string(&self.parser, text.size ? text.data : (const uint8_t *)"",
                               text.size);
  return read_stream(&self, err);
}

void sd_document_free(sd_document *document) {
  SD_EACH(node, &document->nodes) {
    free((*node)->text);
    free((*node)->entries.items);
    free(*node);
  }
  free(document->nodes.items);
  free(document->file);
  *document = (sd_document){0};
}

sd_status sd_document_read(const char *path, sd_buffer *text, sd_error *err) {
  sd_status status = sd_read_file(path, SD_DOCUMENT_SIZE_MAX, text, err);
  if (status == SD_LIMIT)
    return sd_fail(err, SD_INVALID, "%s is over the limit of %d MiB", path,
                   SD_DOCUMENT_SIZE_MAX >> 20);
  return status == SD_OK ? SD_OK : (err->status = SD_INVALID);
}

const sd_yaml_node *sd_yaml_get(const sd_yaml_node *map, const char *key) {
  SD_EACH(entry, &map->entries) {
    if (entry->key && strcmp(entry->key->text, key) == 0) return entry->value;
  }
  return NULL;
}
