// fields.h: reading typed values from a document, and writing text that reads back unchanged.
// Each reader names the value `what` in its message.
#pragma once

#include "base/options.h"
#include "ci/gate/document.h"

SD_MUST_USE sd_status sd_field_is(const sd_yaml_node *node, sd_yaml_kind kind, const char *what,
                                  sd_error *err);
// Text that the option accepts.
SD_MUST_USE sd_status sd_field_check(const sd_yaml_node *node, const sd_option *option,
                                     sd_error *err);
SD_MUST_USE sd_status sd_field_flag(const sd_yaml_node *node, const char *what, bool *out,
                                    sd_error *err);
// Appends one text, or each text of a list.
SD_MUST_USE sd_status sd_field_texts(const sd_yaml_node *node, const char *what, sd_strings *out,
                                     sd_error *err);
// The text of a key that must be there, and not be blank. It is borrowed from the document.
SD_MUST_USE sd_status sd_field_required(const sd_yaml_node *map, const char *key, const char *what,
                                        const char **out, sd_error *err);

// `keys` ends with NULL.
bool sd_field_is_among(const char *key, const char *const *keys);
// Refuses a key that is not among `keys`, and names the nearest that is.
SD_MUST_USE sd_status sd_field_known(const sd_yaml_node *key, const char *const *keys,
                                     const char *what, sd_error *err);
// Checks that the root is a mapping of `keys` with a "format" up to `newest`. Keys that start with
// "x-" or "." are free, as a place for anchors.
SD_MUST_USE sd_status sd_field_root(const sd_yaml_node *root, const char *const *keys, int newest,
                                    const char *what, sd_error *err);

// Appends `text` as a YAML scalar. A byte that is not UTF-8 becomes \xNN, as text.
void sd_append_yaml(sd_buffer *out, const char *text);
