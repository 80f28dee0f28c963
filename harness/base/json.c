#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"

json_t *sd_json_string(const char *text) {
  if (!text) return json_null();
  json_t *json = json_string(text);
  if (json) return json;
  SD_AUTO_BUFFER repaired = {0};
  sd_append_printable(&repaired, sd_bytes_of(text), true);
  return sd_must(json_string(sd_buffer_text(&repaired)));
}

json_t *sd_json_strings(const char *const *texts) {
  json_t *array = sd_must(json_array());
  for (; texts && *texts; texts++) sd_json_append(array, sd_json_string(*texts));
  return array;
}

json_t *sd_json_set(json_t *object, const char *key, json_t *value) {
  return sd_must(json_object_set_new(object, key, value) == 0 ? value : NULL);
}

json_t *sd_json_append(json_t *array, json_t *value) {
  return sd_must(json_array_append_new(array, value) == 0 ? value : NULL);
}

void sd_json_set_text(json_t *object, const char *key, const char *text) {
  if (text) sd_json_set(object, key, sd_json_string(text));
}

void sd_json_set_integer(json_t *object, const char *key, int64_t value) {
  sd_json_set(object, key, json_integer(value));
}

json_t *sd_json_number(double value) {
  if (!isfinite(value)) return json_null();
  bool whole = fabs(value) < 0x1p53 && value == floor(value);
  return sd_must(whole ? json_integer((json_int_t)value) : json_real(value));
}

const char *sd_json_text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

int64_t sd_json_integer(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

double sd_json_real(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

bool sd_json_flag(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_true(value);
}

void sd_json_read_strings(const json_t *array, sd_strings *out) {
  for (size_t i = 0; i < json_array_size(array); i++) {
    const char *text = json_string_value(json_array_get(array, i));
    if (text) sd_strings_add(out, "%s", text);
  }
}

sd_status sd_json_parse(sd_bytes text, json_t **out, sd_error *err) {
  if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
    text = (sd_bytes){text.data + 3, text.size - 3};
  json_error_t cause;
  *out = json_loadb(text.size ? (const char *)text.data : "", text.size, 0, &cause);
  if (*out) return SD_OK;
  return sd_fail(err, SD_INVALID, "line %d, column %d: not JSON: %s", cause.line, cause.column,
                 cause.text);
}

sd_status sd_json_load(const char *path, size_t size_max, json_t **out, sd_error *err) {
  *out = NULL;
  SD_AUTO_BUFFER text = {0};
  SD_TRY(sd_read_file(path, size_max, &text, err));
  if (sd_json_parse(sd_buffer_bytes(&text), out, err) != SD_OK) return sd_wrap(err, "%s", path);
  return SD_OK;
}

static int append_chunk(const char *chunk, size_t size, void *out) {
  sd_buffer_append(out, chunk, size);
  return 0;
}

void sd_json_write(const json_t *json, sd_buffer *out) {
  if (json_dump_callback(json, append_chunk, out, JSON_INDENT(1) | JSON_REAL_PRECISION(12)) != 0)
    out->failed = true;
  sd_buffer_printf(out, "\n");
}

sd_status sd_json_save(const char *path, const json_t *json, sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  sd_json_write(json, &text);
  SD_TRY(sd_buffer_check(&text, err));
  return sd_write_file(path, sd_buffer_bytes(&text), err);
}

sd_status sd_json_check_format(const json_t *json, const char *what, int newest, sd_error *err) {
  int64_t format = sd_json_integer(json, "format");
  if (format < 1) return sd_fail(err, SD_INVALID, "not %s: it has no \"format\" number", what);
  if (format <= newest) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "this is %s in format %" PRId64 ", and this shakedown reads up to format %d\n"
                 "  Open it with a newer shakedown",
                 what, format, newest);
}
