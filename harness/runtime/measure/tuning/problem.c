#include "runtime/measure/tuning/problem.h"

#include <ctype.h>

static const struct {
  const char *name;
  DLDataType dtype;
} types[] = {
    {"float16", {kDLFloat, 16, 1}}, {"float32", {kDLFloat, 32, 1}}, {"float64", {kDLFloat, 64, 1}},
    {"int8", {kDLInt, 8, 1}},       {"int16", {kDLInt, 16, 1}},     {"int32", {kDLInt, 32, 1}},
    {"int64", {kDLInt, 64, 1}},     {"uint8", {kDLUInt, 8, 1}},     {"uint16", {kDLUInt, 16, 1}},
    {"uint32", {kDLUInt, 32, 1}},   {"uint64", {kDLUInt, 64, 1}},
};

void mrt_problem_free(mrt_problem *problem) {
  sd_buffer_free(&problem->source);
  mrt_release(SD_MOVE(problem->expected));
}

static bool skip(const char **text, const char *prefix) {
  if (strncmp(*text, prefix, strlen(prefix)) != 0) return false;
  *text += strlen(prefix);
  return true;
}

static bool read_layout(const char *text, int64_t *shape, mrt_layout *out) {
  size_t type = 0;
  while (type < SD_COUNT(types) && !skip(&text, types[type].name)) type++;
  if (type == SD_COUNT(types) || !skip(&text, "[")) return false;
  *out = (mrt_layout){.dtype = types[type].dtype, .shape = shape};
  do {
    if (!isdigit((unsigned char)*text) || out->ndim == MRT_DIMENSIONS_MAX) return false;
    char *end;
    shape[out->ndim++] = strtoll(text, &end, 10);
    text = end;
  } while (skip(&text, ","));
  return strcmp(text, "]") == 0;
}

sd_status mrt_problem_add_argument(mrt_problem *problem, const char *text, sd_error *err) {
  if (problem->argument_count == MRT_ARGUMENTS_MAX)
    return sd_fail(err, SD_INVALID, "a kernel takes at most %d arguments", MRT_ARGUMENTS_MAX);
  const char *layout = text;
  mrt_argument argument = {.is_output = skip(&layout, "out:")};
  if (!read_layout(layout, problem->shapes[problem->argument_count], &argument.layout))
    return sd_fail(err, SD_INVALID,
                   "\"%s\" is not an argument\n"
                   "  Give a type and a shape, as in float32[64,64] or out:int8[100].",
                   text);
  size_t size;
  if (mrt_layout_size(argument.layout, &size, err) != SD_OK)
    return sd_fail(err, SD_INVALID, "%s has more elements than memory can hold", text);
  problem->arguments[problem->argument_count++] = argument;
  return SD_OK;
}

sd_status mrt_problem_expect(mrt_problem *problem, mrt_array *contents, sd_error *err) {
  mrt_release(problem->expected);
  problem->expected = mrt_retain(contents);
  for (size_t i = 0, next = 0; i < problem->argument_count; i++) {
    mrt_argument *argument = &problem->arguments[i];
    if (!argument->is_output) continue;
    size_t size;
    sd_bytes content;
    SD_TRY(mrt_layout_size(argument->layout, &size, err));
    if (next == contents->count || !mrt_value_bytes(contents->items[next++], &content) ||
        content.size != size)
      return sd_fail(err, SD_INVALID, "argument %zu needs %zu bytes of expected content", i, size);
    argument->expected = content.data;
  }
  return SD_OK;
}

bool mrt_problem_needs_reference(const mrt_problem *problem) {
  for (size_t i = 0; i < problem->argument_count; i++)
    if (problem->arguments[i].is_output && !problem->arguments[i].expected) return true;
  return false;
}
