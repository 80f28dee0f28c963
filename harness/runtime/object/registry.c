#include "runtime/object/registry.h"

#include "runtime/object/fork_lock.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash)                                                             \
  ((hash) = (unsigned)sd_hash(SD_HASH_START, (sd_bytes){(const uint8_t *)(key), size}))
#include <uthash.h>

typedef struct entry {
  UT_hash_handle hh;
  mrt_function *function;
  char name[];
} entry;

// Functions are released only outside this lock, since a destructor may use the registry.
MRT_FORK_LOCK(registry_lock, NULL)
static entry *entries;

static void entry_free(entry *gone) {
  if (gone) mrt_release(gone->function);
  free(gone);
}

// Returns the entry that is left over: none, the replaced one, or `added` if memory ran out.
static entry *insert(entry *added, bool *inserted) {
  MRT_HOLD(&registry_lock);
  entry *existing = NULL;
  HASH_FIND_STR(entries, added->name, existing);
  if (existing) {
    mrt_function *replaced = existing->function;
    existing->function = added->function;
    added->function = replaced;
    *inserted = true;
    return added;
  }
  HASH_ADD_STR(entries, name, added);
  *inserted = added->hh.tbl != NULL;
  return *inserted ? NULL : added;
}

sd_status mrt_register(const char *name, mrt_function *function, sd_error *err) {
  size_t size = strlen(name) + 1;
  entry *added = calloc(1, sizeof *added + size);
  bool inserted = false;
  if (added) {
    memcpy(added->name, name, size);
    added->function = mrt_retain(function);
    entry_free(insert(added, &inserted));
  }
  return inserted ? SD_OK : sd_fail(err, SD_NO_MEMORY, "out of memory registering %s", name);
}

sd_status mrt_register_typed(const mrt_signature *signature, mrt_code *code, void *environment,
                             sd_error *err) {
  MRT_AUTO mrt_function *function = NULL;
  SD_TRY(mrt_function_new_typed(signature, code, environment, &function, err));
  return mrt_register(signature->name, function, err);
}

mrt_function *mrt_registry_find(const char *name) {
  MRT_HOLD(&registry_lock);
  entry *found = NULL;
  HASH_FIND_STR(entries, name, found);
  return found ? mrt_retain(found->function) : NULL;
}

sd_status mrt_registry_get(const char *name, mrt_function **out, sd_error *err) {
  *out = mrt_registry_find(name);
  return *out ? SD_OK : sd_fail(err, SD_NOT_FOUND, "no function is registered as %s", name);
}

sd_status mrt_registry_call(const char *name, const mrt_value *args, size_t count,
                            sd_deadline deadline, mrt_value *result, sd_error *err) {
  MRT_AUTO mrt_function *function = NULL;
  if (mrt_registry_get(name, &function, err) == SD_OK)
    return mrt_call(function, args, count, deadline, result, err);
  if (result) *result = mrt_null_value();
  return sd_error_status(err);
}

// Takes the entry called `name` out of the table; for NULL, any entry.
static entry *take(const char *name) {
  MRT_HOLD(&registry_lock);
  entry *found = entries;
  if (name) HASH_FIND_STR(entries, name, found);
  if (found) HASH_DEL(entries, found);
  return found;
}

bool mrt_registry_remove(const char *name) {
  entry *gone = take(name);
  bool existed = gone != NULL;
  entry_free(gone);
  return existed;
}

void mrt_registry_clear(void) {
  for (entry *gone = take(NULL); gone; gone = take(NULL)) entry_free(gone);
}
