// Carries the shim into programs that are given an environment of their own. The copy is in pages
// of the thread's own: the stack may be small, and a child of vfork may not call malloc.
#include <string.h>

#include "leak/shim/shim.h"

// Each of these must be in a list that colons divide.
typedef struct listing {
  const char *prefix, *item;
} listing;
enum { LISTINGS = 4 };

static size_t find_entry(char *const *entries, const char *prefix) {
  size_t at = 0;
  while (entries[at] && strncmp(entries[at], prefix, strlen(prefix)) != 0) at++;
  return at;
}

static const char *value_in(char *const *entries, const char *prefix) {
  const char *entry = entries[find_entry(entries, prefix)];
  return entry ? entry + strlen(prefix) : "";
}

// Of the entry that must be written, or 0 if the item is there.
static size_t entry_size(char *const *entries, listing wanted) {
  const char *old = value_in(entries, wanted.prefix);
  return strstr(old, wanted.item) ? 0
                                  : strlen(wanted.prefix) + strlen(wanted.item) + strlen(old) + 2;
}

void shim_free_environment(void) {
  if (shim_thread.environment)
    SHIM_SYSCALL(SYS_munmap, shim_thread.environment, shim_thread.environment_size);
  shim_thread.environment = NULL;
}

char *const *shim_carry(char *const *given) {
  if (!shim_shared) return given;
  char *const nothing[] = {NULL}, *const *entries = given ? given : nothing;
  const char *census = entries[find_entry(entries, SD_CENSUS_VARIABLE "=")];
  if (census && strcmp(census, shim_census_entry) != 0) return given; // a census within ours
  const listing listings[LISTINGS] = {{"ASAN_OPTIONS=", SD_CENSUS_ASAN_OPTIONS},
                                      {"LD_PRELOAD=", shim_path},
                                      {"LD_PRELOAD=", shim_cuda_path ? shim_cuda_path : ""},
                                      {"OPENCL_LAYERS=", shim_path}};
  size_t count = 0, text_size = 0;
  for (size_t i = 0; i < LISTINGS; i++) text_size += entry_size(entries, listings[i]);
  if (census && !text_size) return given;
  // An entry that is written twice has the first item in it again.
  text_size *= 2;
  while (entries[count]) count++;

  size_t room = count + LISTINGS + 2;
  shim_free_environment();
  shim_thread.environment_size = room * sizeof *entries + text_size;
  char **copy = shim_thread.environment = shim_pages(shim_thread.environment_size);
  if (!copy) return given;
  memcpy(copy, entries, count * sizeof *entries);
  if (!census) copy[count] = shim_census_entry;
  char *text = (char *)(copy + room);
  for (const listing *each = listings; each < listings + LISTINGS; each++) {
    if (!entry_size(copy, *each)) continue;
    const char *old = value_in(copy, each->prefix);
    char *end =
        stpcpy(stpcpy(stpcpy(stpcpy(text, each->prefix), each->item), *old ? ":" : ""), old);
    copy[find_entry(copy, each->prefix)] = text;
    text = end + 1;
  }
  return copy;
}
