#include "runtime/rpc/server/handles.h"

#include <inttypes.h>

#include "runtime/rpc/limits.h"

// A handle is a serial number times MRT_HANDLES_MAX, plus the index of its slot.
typedef struct slot {
  uint64_t handle; // 0 while free
  void *object;
  size_t next_free;
} slot;

static slot *slots_of(const mrt_handles *handles) { return (slot *)handles->slots.data; }
static size_t slot_count(const mrt_handles *handles) { return handles->slots.size / sizeof(slot); }

static sd_status add_free_slot(mrt_handles *handles, sd_error *err) {
  if (slot_count(handles) == MRT_HANDLES_MAX)
    return sd_fail(err, SD_LIMIT, "the session holds %d handles, which is the limit; free some",
                   MRT_HANDLES_MAX);
  handles->slots.failed = false; // an earlier failure left the table intact
  sd_buffer_append(&handles->slots, &(slot){0}, sizeof(slot));
  SD_TRY(sd_buffer_check(&handles->slots, err));
  handles->first_free = slot_count(handles);
  return SD_OK;
}

sd_status mrt_handles_add(mrt_handles *handles, void *object, uint64_t *handle, sd_error *err) {
  if (!handles->first_free) SD_TRY(add_free_slot(handles, err));
  size_t index = handles->first_free - 1;
  handles->first_free = slots_of(handles)[index].next_free;
  *handle = ++handles->issued * MRT_HANDLES_MAX + index;
  slots_of(handles)[index] = (slot){*handle, mrt_retain(object)};
  return SD_OK;
}

void *mrt_handles_find(const mrt_handles *handles, uint64_t handle, const mrt_type *type,
                       sd_error *err) {
  size_t index = handle % MRT_HANDLES_MAX;
  if (handle == 0 || index >= slot_count(handles) || slots_of(handles)[index].handle != handle) {
    sd_error_set(err, SD_INVALID, "handle 0x%" PRIx64 " was freed, or is not of this session",
                 handle);
    return NULL;
  }
  mrt_object *object = slots_of(handles)[index].object;
  if (!type || mrt_is_a(object, type)) return object;
  sd_error_set(err, SD_INVALID, "handle 0x%" PRIx64 " is a %s, not a %s", handle,
               object->type->name, type->name);
  return NULL;
}

uint64_t mrt_handles_search(const mrt_handles *handles, const void *object) {
  for (size_t i = 0; object && i < slot_count(handles); i++)
    if (slots_of(handles)[i].object == object) return slots_of(handles)[i].handle;
  return 0;
}

void mrt_handles_remove(mrt_handles *handles, uint64_t handle) {
  size_t index = handle % MRT_HANDLES_MAX;
  mrt_release(slots_of(handles)[index].object);
  slots_of(handles)[index] = (slot){.next_free = handles->first_free};
  handles->first_free = index + 1;
}

void mrt_handles_clear(mrt_handles *handles) {
  for (size_t i = 0; i < slot_count(handles); i++) mrt_release(slots_of(handles)[i].object);
  sd_buffer_free(&handles->slots);
  handles->first_free = 0;
}
