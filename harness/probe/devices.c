#include "probe/devices.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// OpenCL and Vulkan come late: asking whether they exist starts their drivers.
static const struct {
  const char *name;
  int type;
} types[] = {{"cpu", 1},      {"ext_dev", 12}, {"cuda", 2},   {"rocm", 10},  {"metal", 8},
             {"hexagon", 16}, {"opencl", 4},   {"vulkan", 7}, {"webgpu", 15}};

int sd_accelerator_type(size_t index) {
  return index + 1 < SD_COUNT(types) ? types[index + 1].type : 0;
}

sd_device_text sd_device_format(DLDevice device) {
  sd_device_text out;
  snprintf(out.text, sizeof out.text, "%d:%d", (int)device.device_type, device.device_id);
  for (size_t i = 0; i < SD_COUNT(types); i++)
    if (types[i].type == (int)device.device_type)
      snprintf(out.text, sizeof out.text, "%s:%d", types[i].name, device.device_id);
  return out;
}

// -1 unless the `size` characters are a small number.
static int small_number(const char *text, size_t size) {
  bool fits = size > 0 && size <= 3 && strspn(text, "0123456789") == size;
  return fits ? (int)strtol(text, NULL, 10) : -1;
}

sd_status sd_device_parse(const char *text, DLDevice *out, sd_error *err) {
  size_t size = strcspn(text, ":");
  int type = small_number(text, size);
  int index = text[size] ? small_number(text + size + 1, strlen(text + size + 1)) : 0;
  for (size_t i = 0; i < SD_COUNT(types); i++)
    if (strlen(types[i].name) == size && strncmp(text, types[i].name, size) == 0)
      type = types[i].type;
  if (type <= 0 || index < 0)
    return sd_fail(
        err, SD_INVALID,
        "'%.80s' is not a device\n  Give TVM's name or number for its type, and an index "
        "if it is not 0: cuda, opencl:1, 12:0",
        text);
  *out = (DLDevice){(DLDeviceType)type, index};
  return SD_OK;
}
