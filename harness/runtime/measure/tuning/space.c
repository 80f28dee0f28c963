#include "runtime/measure/tuning/space.h"

#include <ctype.h>
#include <stdio.h>

static const uint64_t candidates_max = UINT64_C(1) << 60;

static size_t name_size(const char *parameter) { return strcspn(parameter, "="); }

static uint64_t count_values(const char *parameter) {
  uint64_t count = 1;
  for (; *parameter; parameter++) count += *parameter == ',';
  return count;
}

static bool is_well_formed(const char *parameter) {
  const char *at = parameter;
  while (isalnum((unsigned char)*at) || *at == '_') at++;
  if (at == parameter || isdigit((unsigned char)*parameter) || *at != '=') return false;
  do {
    const char *value = ++at;
    while (isgraph((unsigned char)*at) && *at != ',') at++;
    if (at == value) return false;
  } while (*at == ',');
  return *at == '\0';
}

sd_status mrt_space_set(mrt_space *space, const char *parameter, sd_error *err) {
  if (!is_well_formed(parameter))
    return sd_fail(err, SD_INVALID,
                   "\"%s\" is not a parameter\n  Give a name and its values, as in TILE=8,16,32.",
                   parameter);
  size_t at = 0;
  while (at < space->count &&
         strncmp(space->parameters[at], parameter, name_size(parameter) + 1) != 0)
    at++;
  uint64_t others = mrt_space_size(space);
  if (at < space->count) others /= count_values(space->parameters[at]);
  if (at == MRT_SPACE_PARAMETERS_MAX || count_values(parameter) > candidates_max / others)
    return sd_fail(err, SD_INVALID, "a search has at most %d parameters and 2^60 combinations",
                   MRT_SPACE_PARAMETERS_MAX);
  space->parameters[at] = parameter;
  if (at == space->count) space->count++;
  return SD_OK;
}

uint64_t mrt_space_size(const mrt_space *space) {
  uint64_t size = 1;
  for (size_t i = 0; i < space->count; i++) size *= count_values(space->parameters[i]);
  return size;
}

static bool are_coprime(uint64_t a, uint64_t b) { return b ? are_coprime(b, a % b) : a == 1; }

void mrt_space_choose(const mrt_space *space, uint64_t seed, uint64_t *chosen, size_t count) {
  uint64_t size = mrt_space_size(space), next = 0, stride = 1;
  if (count < size) {
    // A stride that shares no factor with the size comes back to a candidate only after all others.
    next = sd_random_next(&seed) % size;
    do stride = sd_random_next(&seed) % size;
    while (!are_coprime(size, stride));
  }
  for (size_t i = 0; i < count; i++, next = (next + stride) % size) chosen[i] = next;
}

const char **mrt_space_defines(const mrt_space *space, uint64_t candidate) {
  size_t size = (space->count + 1) * sizeof(char *);
  for (size_t i = 0; i < space->count; i++) size += strlen(space->parameters[i]) + 1;
  const char **defines = calloc(1, size);
  if (!defines) return NULL;
  char *text = (char *)(defines + space->count + 1);
  for (size_t i = space->count; i-- > 0;) {
    const char *parameter = space->parameters[i];
    const char *value = parameter + name_size(parameter) + 1;
    uint64_t values = count_values(parameter);
    for (uint64_t skip = candidate % values; skip; skip--) value += strcspn(value, ",") + 1;
    candidate /= values;
    defines[i] = text;
    text += 1 + sprintf(text, "%.*s=%.*s", (int)name_size(parameter), parameter,
                        (int)strcspn(value, ","), value);
  }
  return defines;
}
