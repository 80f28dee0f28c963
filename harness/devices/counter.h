// counter.h: how a preloaded library of a device interface has the leak shim count for it.
#pragma once

#include "devices/apis.h"
#include "process/arch/x86_64/shim.h"

// Handles of different resources may be equal. Any thread may call these.
typedef struct sd_device_counter {
  // `owner` is the context that takes the object with it, or 0.
  void (*add)(sd_device_resource resource, uintptr_t handle, uint64_t bytes, uintptr_t owner,
              shim_caller caller);
  // Tells an object from a later one with its handle; 0 if there is none.
  uint32_t (*serial_of)(sd_device_resource resource, uintptr_t handle);
  void (*remove)(sd_device_resource resource, uintptr_t handle, uint32_t serial);
  void (*remove_owned)(uintptr_t owner);
  // An entry point was passed through, since its version is not known.
  void (*note_unknown)(const char *name);
  void (*note_overflow)(void);
} sd_device_counter;

// The library exports a pointer of this name, which the shim sets as it starts.
#define SD_CUDA_COUNTER "shakedown_cuda_counter"
