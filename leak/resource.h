// resource.h: the things that are counted.
#pragma once

#include "devices/apis.h"

#define SD_RESOURCE_OF_DEVICE(name, ...) SD_RESOURCE_##name,

typedef enum sd_resource {
  SD_RESOURCE_HEAP,
  SD_RESOURCE_PYTHON_OBJECTS, // those that Python carves from arenas of its own
  SD_RESOURCE_MAPPING,
  SD_RESOURCE_RESERVATION, // mapped without access
  SD_RESOURCE_FD,
  SD_RESOURCE_THREAD,
  SD_RESOURCE_PROCESS,
  SD_RESOURCE_FILE,
  SD_DEVICE_RESOURCES(SD_RESOURCE_OF_DEVICE)
  // These come from /proc alone, without stacks.
  SD_RESOURCE_LIBRARY,  // mapped files that hold code
  SD_RESOURCE_TASK,     // running threads, however they were started
  SD_RESOURCE_TREE,     // all processes of the tree
  SD_RESOURCE_RESIDENT, // anonymous memory in use
  SD_RESOURCE_MAPPED,   // mappings that an allocator would not make, where the heap cannot be seen
  SD_RESOURCES,
} sd_resource;
