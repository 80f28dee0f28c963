#include "leak/shim/objects.h"

#include "leak/shim/tally.h"

static size_t home_of(uintptr_t key) { return (size_t)((key * SHIM_GOLDEN) >> 32) % SHIM_OBJECTS; }

// The object, or the empty place for it. The table is never full.
static shim_object *find(uintptr_t key) {
  size_t at = home_of(key);
  while (shim_process->objects[at].key && shim_process->objects[at].key != key)
    at = (at + 1) % SHIM_OBJECTS;
  return &shim_process->objects[at];
}

// Later members of the run move up, so that no search ends early at the gap.
static void erase(shim_object *object) {
  shim_tally(object->holding, -(int64_t)object->bytes, -1);
  shim_object *objects = shim_process->objects;
  size_t gap = (size_t)(object - objects);
  for (size_t at = (gap + 1) % SHIM_OBJECTS; objects[at].key; at = (at + 1) % SHIM_OBJECTS) {
    if ((at - home_of(objects[at].key)) % SHIM_OBJECTS < (at - gap) % SHIM_OBJECTS) continue;
    objects[gap] = objects[at];
    gap = at;
  }
  objects[gap].key = 0;
  shim_process->object_count--;
}

void shim_object_add_owned(uintptr_t key, uint32_t site, uint64_t bytes, uint32_t references,
                           uintptr_t owner) {
  SHIM_ENTER(counting);
  if (!key || !counting) return;
  shim_signals signals = shim_lock();
  if (find(key)->key) erase(find(key));
  if (shim_process->object_count < SHIM_OBJECTS / 4 * 3) {
    shim_holding holding = {site, shim_epoch()};
    *find(key) =
        (shim_object){key, holding, bytes, references, ++shim_process->last_serial * 2 + 1, owner};
    shim_process->object_count++;
    shim_tally(holding, (int64_t)bytes, 1);
  } else {
    shim_process->owner->flags |= SD_OWNER_OVERFLOWED;
  }
  shim_unlock(signals);
}

void shim_object_retain(uintptr_t key) {
  SHIM_ENTER(counting);
  if (!key || !counting) return;
  shim_signals signals = shim_lock();
  shim_object *object = find(key);
  if (object->key) object->references++;
  shim_unlock(signals);
}

void shim_object_release(uintptr_t key) {
  SHIM_ENTER(counting);
  if (!key || !counting) return;
  shim_signals signals = shim_lock();
  shim_object *object = find(key);
  if (object->key && --object->references == 0) erase(object);
  shim_unlock(signals);
}

uint32_t shim_object_serial(uintptr_t key) {
  SHIM_ENTER(counting);
  if (!key || !counting) return 0;
  shim_signals signals = shim_lock();
  const shim_object *object = find(key);
  uint32_t serial = object->key ? object->serial : 0;
  shim_unlock(signals);
  return serial;
}

void shim_object_remove(uintptr_t key, uint32_t serial) {
  SHIM_ENTER(counting);
  if (!key || !counting) return;
  shim_signals signals = shim_lock();
  shim_object *object = find(key);
  if (object->key && object->serial == serial) erase(object);
  shim_unlock(signals);
}

void shim_objects_remove_owned(uintptr_t owner) {
  SHIM_ENTER(counting);
  if (!counting) return;
  shim_signals signals = shim_lock();
  // Erasing moves a later object into the same place.
  for (shim_object *object = shim_process->objects; object < shim_process->objects + SHIM_OBJECTS;
       object++)
    while (object->key && object->owner == owner) erase(object);
  shim_unlock(signals);
}
