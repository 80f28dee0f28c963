// objects.h: counted references to things that are known by a handle: threads and OpenCL objects.
// Each call takes the shim's lock, and does nothing unless the shim is counting.
#pragma once

#include "leak/shim/shim.h"

// Takes the place of whatever had this key.
void shim_object_add(uintptr_t key, uint32_t site, uint64_t bytes, uint32_t references);
// These ignore a key that they do not know, as one inherited through fork.
void shim_object_retain(uintptr_t key);
void shim_object_release(uintptr_t key);
