// record.h: structs that are written to JSON, read back and freed by a table of their members.
// Nothing is lost on the way: a member that is unknown, or of the wrong type, stays in `details`.
#pragma once

#include <stddef.h>

#include "base/json.h"

// The first member of every record. Zero is an empty record.
typedef struct sd_json_record {
  json_t *details; // members that no report format reads, or NULL
  bool loaded;     // from JSON, so that it is written again with the members that it had
} sd_json_record;

// The record's `details`, made if need be. Borrowed.
json_t *sd_record_details(sd_json_record *record);

typedef struct sd_json_type sd_json_type;

typedef struct sd_json_member {
  const char *key; // NULL ends a table
  const sd_json_type *type;
  size_t offset;
  bool always; // written even if it is zero or empty
} sd_json_member;

struct sd_json_type {
  size_t size;
  // NULL if there is nothing to write.
  json_t *(*write)(const sd_json_type *type, const void *value);
  // `value` is zero before, and is to be freed whatever the result.
  bool (*read)(const sd_json_type *type, const json_t *json, void *value);
  void (*free)(const sd_json_type *type, void *value);
  const sd_json_member *members; // of a record
  const sd_json_type *item;      // of a list
};

typedef SD_LIST(double) sd_numbers;

// char *, int64_t, double, bool and sd_numbers.
extern const sd_json_type sd_text_type, sd_integer_type, sd_real_type, sd_flag_type,
    sd_numbers_type;

json_t *sd_record_write(const sd_json_type *type, const void *value);
bool sd_record_read(const sd_json_type *type, const json_t *json, void *value);
void sd_record_free(const sd_json_type *type, void *value);
#define SD_RECORD_TYPE(record, table)                                                              \
  { sizeof(record), sd_record_write, sd_record_read, sd_record_free, .members = (table) }

json_t *sd_list_write(const sd_json_type *type, const void *value);
bool sd_list_read(const sd_json_type *type, const json_t *json, void *value);
void sd_list_free(const sd_json_type *type, void *value);
#define SD_LIST_TYPE(item_type)                                                                    \
  { sizeof(sd_numbers), sd_list_write, sd_list_read, sd_list_free, .item = (item_type) }

// For a struct that is not a record as a whole. Reading takes the members out of `json`.
void sd_members_write(const sd_json_member *members, const void *object, json_t *json);
void sd_members_take(const sd_json_member *members, json_t *json, void *object);
void sd_members_free(const sd_json_member *members, void *object);
