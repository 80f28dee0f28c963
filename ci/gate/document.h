// document.h: a YAML file as a tree that knows its lines. Aliases and merge keys are resolved.
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

enum {
  SD_DOCUMENT_SIZE_MAX = 1 << 20,
  SD_DOCUMENT_DEPTH_MAX = 16,
  SD_DOCUMENT_KEYS_MAX = 256, // in one mapping
  SD_DOCUMENT_ANCHORS_MAX = 256,
  // With every alias counted as a copy:
  SD_DOCUMENT_VALUES_MAX = 100000,
  SD_DOCUMENT_TEXT_MAX = 4 << 20,
};

typedef enum sd_yaml_kind { SD_YAML_EMPTY, SD_YAML_TEXT, SD_YAML_LIST, SD_YAML_MAP } sd_yaml_kind;

typedef struct sd_yaml_node sd_yaml_node;
typedef struct sd_yaml_entry {
  const sd_yaml_node *key; // text; NULL in a list
  const sd_yaml_node *value;
} sd_yaml_entry;

struct sd_yaml_node {
  sd_yaml_kind kind;
  const char *file;
  size_t line, column; // from 1 and from 0
  char *text;          // of a scalar, be it a number or a word, quoted or not
  SD_LIST(sd_yaml_entry) entries;
  size_t expanded_values, expanded_text;
};

// Owns its nodes.
typedef struct sd_document {
  char *file;
  const sd_yaml_node *root;
  SD_LIST(sd_yaml_node *) nodes;
} sd_document;

// `file` is only for messages. Free *out whatever the status.
SD_MUST_USE sd_status sd_document_parse(const char *file, sd_bytes text, sd_document *out,
                                        sd_error *err);
void sd_document_free(sd_document *document);
#define SD_AUTO_DOCUMENT SD_CLEANUP(sd_document_free) sd_document

// Appends the file to `text`. Any failure is SD_INVALID.
SD_MUST_USE sd_status sd_document_read(const char *path, sd_buffer *text, sd_error *err);

// The value of a mapping's key, or NULL.
const sd_yaml_node *sd_yaml_get(const sd_yaml_node *map, const char *key);

// SD_INVALID, with "FILE:LINE: " in front.
#define sd_yaml_fail(node, err, ...)                                                               \
  (sd_error_set(err, SD_INVALID, __VA_ARGS__), sd_yaml_blame(node, err))
static inline sd_status sd_yaml_blame(const sd_yaml_node *node, sd_error *err) {
  sd_error_prefix(err, "%s:%zu", node->file, node->line);
  return err->status = SD_INVALID;
}
