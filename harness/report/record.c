#include "report/record.h"

json_t *sd_record_details(sd_json_record *record) {
  if (!record->details) record->details = sd_must(json_object());
  return record->details;
}

static json_t *write_text(const sd_json_type *type, const void *value) {
  const char *text = *(char *const *)value;
  return text ? sd_json_string(text) : NULL;
}

static bool read_text(const sd_json_type *type, const json_t *json, void *value) {
  *(char **)value = sd_copy_text(json_string_value(json));
  return json_is_string(json);
}

static void free_text(const sd_json_type *type, void *value) { free(*(char **)value); }

static json_t *write_integer(const sd_json_type *type, const void *value) {
  return sd_must(json_integer(*(const int64_t *)value));
}

static bool read_integer(const sd_json_type *type, const json_t *json, void *value) {
  *(int64_t *)value = json_integer_value(json);
  return json_is_integer(json);
}

static json_t *write_real(const sd_json_type *type, const void *value) {
  return sd_json_number(*(const double *)value);
}

static bool read_real(const sd_json_type *type, const json_t *json, void *value) {
  *(double *)value = json_number_value(json);
  return json_is_number(json);
}

static json_t *write_flag(const sd_json_type *type, const void *value) {
  return json_boolean(*(const bool *)value);
}

static bool read_flag(const sd_json_type *type, const json_t *json, void *value) {
  *(bool *)value = json_is_true(json);
  return json_is_boolean(json);
}

const sd_json_type sd_text_type = {sizeof(char *), write_text, read_text, free_text};
const sd_json_type sd_integer_type = {sizeof(int64_t), write_integer, read_integer};
const sd_json_type sd_real_type = {sizeof(double), write_real, read_real};
const sd_json_type sd_flag_type = {sizeof(bool), write_flag, read_flag};
const sd_json_type sd_numbers_type = SD_LIST_TYPE(&sd_real_type);

static void clear(const sd_json_type *type, void *value) {
  if (type->free) type->free(type, value);
  memset(value, 0, type->size);
}

static bool is_zero(const json_t *json) {
  return json_is_false(json) || (json_is_number(json) && json_number_value(json) == 0) ||
         (json_is_array(json) && !json_array_size(json));
}

// True if any of them holds something.
static bool write_members(const sd_json_member *members, const void *object, bool loaded,
                          json_t *json) {
  bool any = false;
  for (const sd_json_member *member = members; member->key; member++) {
    SD_AUTO(json_t) *value = member->type->write(member->type, (char *)object + member->offset);
    if (!value) continue;
    any |= !is_zero(value);
    if (!is_zero(value) || (member->always && !loaded))
      sd_json_set(json, member->key, SD_MOVE(value));
  }
  return any;
}

void sd_members_write(const sd_json_member *members, const void *object, json_t *json) {
  write_members(members, object, false, json);
}

void sd_members_take(const sd_json_member *members, json_t *json, void *object) {
  for (const sd_json_member *member = members; member->key; member++) {
    const json_t *given = json_object_get(json, member->key);
    void *value = (char *)object + member->offset;
    // A zero stays behind, as the only sign that it was written.
    if (!given || is_zero(given)) continue;
    if (member->type->read(member->type, given, value)) json_object_del(json, member->key);
    else clear(member->type, value);
  }
}

void sd_members_free(const sd_json_member *members, void *object) {
  for (const sd_json_member *member = members; member->key; member++)
    clear(member->type, (char *)object + member->offset);
}

json_t *sd_record_write(const sd_json_type *type, const void *value) {
  const sd_json_record *record = value;
  SD_AUTO(json_t) *json = sd_must(json_object());
  if (!write_members(type->members, value, record->loaded, json) && !record->details) return NULL;
  json_object_update_missing(json, record->details);
  return SD_MOVE(json);
}

bool sd_record_read(const sd_json_type *type, const json_t *json, void *value) {
  if (!json_is_object(json)) return false;
  sd_json_record *record = value;
  *record = (sd_json_record){sd_must(json_copy((json_t *)json)), .loaded = true};
  sd_members_take(type->members, record->details, value);
  return true;
}

void sd_record_free(const sd_json_type *type, void *value) {
  sd_members_free(type->members, value);
  json_decref(((sd_json_record *)value)->details);
}

// Every SD_LIST has this layout. It is copied in and out, since the pointers' types differ.
typedef SD_LIST(char) any_list;

json_t *sd_list_write(const sd_json_type *type, const void *value) {
  any_list list;
  memcpy(&list, value, sizeof list);
  json_t *json = sd_must(json_array());
  for (size_t i = 0; i < list.count; i++) {
    json_t *item = type->item->write(type->item, list.items + i * type->item->size);
    if (item) sd_json_append(json, item);
  }
  return json;
}

bool sd_list_read(const sd_json_type *type, const json_t *json, void *value) {
  size_t count = json_array_size(json), size = type->item->size;
  any_list list = {sd_alloc(count + 1, size), count, count + 1};
  memcpy(value, &list, sizeof list);
  for (size_t i = 0; i < count; i++)
    if (!type->item->read(type->item, json_array_get(json, i), list.items + i * size)) return false;
  return json_is_array(json);
}

void sd_list_free(const sd_json_type *type, void *value) {
  any_list list;
  memcpy(&list, value, sizeof list);
  for (size_t i = 0; i < list.count; i++) clear(type->item, list.items + i * type->item->size);
  free(list.items);
}
