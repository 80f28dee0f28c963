// json.h: Jansson for text that we do not control. A watched program's names may be any bytes, and
// json_string and json_pack's "s" refuse invalid UTF-8: use sd_json_string for those.
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/memory.h"

SD_DEFINE_AUTO(json_t, json_decref)

// Bytes that are not UTF-8 become \xNN. NULL gives null.
json_t *sd_json_string(const char *text);
// An array of strings from a NULL-ended list, which may itself be NULL.
json_t *sd_json_strings(const char *const *texts);

// These take over `value`, and return it borrowed.
json_t *sd_json_set(json_t *object, const char *key, json_t *value);
json_t *sd_json_append(json_t *array, json_t *value);
// Sets nothing for NULL.
void sd_json_set_text(json_t *object, const char *key, const char *text);
void sd_json_set_integer(json_t *object, const char *key, int64_t value);
// A whole number is written without a fraction, and one that is not finite as null.
json_t *sd_json_number(double value);

// NULL, 0 and false for a member that is missing or of another type.
const char *sd_json_text(const json_t *object, const char *key);
int64_t sd_json_integer(const json_t *object, const char *key);
double sd_json_real(const json_t *object, const char *key);
bool sd_json_flag(const json_t *object, const char *key);
// Appends copies of the array's strings.
void sd_json_read_strings(const json_t *array, sd_strings *out);

// The caller owns *out. A syntax error names the line and column.
SD_MUST_USE sd_status sd_json_parse(sd_bytes text, json_t **out, sd_error *err);
SD_MUST_USE sd_status sd_json_load(const char *path, size_t size_max, json_t **out, sd_error *err);
void sd_json_write(const json_t *json, sd_buffer *out);
// Atomic.
SD_MUST_USE sd_status sd_json_save(const char *path, const json_t *json, sd_error *err);
// Refuses an object whose "format" is missing or above `newest`. `what` is "a report", say.
SD_MUST_USE sd_status sd_json_check_format(const json_t *json, const char *what, int newest,
                                           sd_error *err);
