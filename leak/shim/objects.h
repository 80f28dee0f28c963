// objects.h: counted references to things that are known by a handle: threads and device objects.
// Each call takes the shim's lock, and does nothing unless the shim is counting.
#pragma once

#include "leak/shim/shim.h"

// Takes the place of whatever had this key.
void shim_object_add_owned(uintptr_t key, uint32_t site, uint64_t bytes, uint32_t references,
                           uintptr_t owner);
static inline void shim_object_add(uintptr_t key, uint32_t site, uint64_t bytes,
                                   uint32_t references) {
  shim_object_add_owned(key, site, bytes, references, 0);
}
// These ignore a key that they do not know, as one inherited through fork.
void shim_object_retain(uintptr_t key);
void shim_object_release(uintptr_t key);
// 0 for such a key.
uint32_t shim_object_serial(uintptr_t key);
// Does nothing if another object has taken the key since.
void shim_object_remove(uintptr_t key, uint32_t serial);
void shim_objects_remove_owned(uintptr_t owner);
