// devices.h: the names that TVM's users know devices by.
#pragma once

#include <dlpack/dlpack.h>

#include "base/error.h"

typedef struct sd_device_text {
  char text[32];
} sd_device_text;
// "cuda:0", or "99:0" for a type that has no name here.
sd_device_text sd_device_format(DLDevice device);

// Reads what sd_device_format writes. The index may be left out.
SD_MUST_USE sd_status sd_device_parse(const char *text, DLDevice *out, sd_error *err);

// The types other than the CPU, in the order in which to look for one; 0 past the last.
int sd_accelerator_type(size_t index);
