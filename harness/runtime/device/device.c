#include "runtime/device/device.h"

#include "runtime/device/backend.h"

#include <stdio.h>

static const mrt_backend *const backends[] = {&mrt_cpu_backend, &mrt_opencl_backend};

typedef struct device_state {
  atomic_bool used;
  atomic_bool fault_claimed;
  atomic_bool faulted; // set once `cause` is written
  char cause[256];
} device_state;

static device_state states[SD_COUNT(backends)][MRT_DEVICES_MAX];

const mrt_backend *mrt_backend_of(DLDeviceType type) {
  for (size_t i = 0; i < SD_COUNT(backends); i++)
    if (backends[i]->type == type) return backends[i];
  return NULL;
}

static device_state *state_of(DLDevice device) {
  if (device.device_id < 0 || device.device_id >= MRT_DEVICES_MAX) return NULL;
  for (size_t i = 0; i < SD_COUNT(backends); i++)
    if (backends[i]->type == device.device_type) return &states[i][device.device_id];
  return NULL;
}

const char *mrt_device_type_name(DLDeviceType type) {
  const mrt_backend *backend = mrt_backend_of(type);
  return backend ? backend->name : "unknown";
}

static bool parse_index(const char *text, int *index) {
  *index = 0;
  if (*text == '\0') return true;
  if (text[0] != ':' || text[1] < '0' || text[1] > '9') return false;
  char *end = NULL;
  long number = strtol(text + 1, &end, 10);
  if (*end != '\0' || number >= MRT_DEVICES_MAX) return false;
  *index = (int)number;
  return true;
}

sd_status mrt_device_parse(const char *text, DLDevice *out, sd_error *err) {
  for (size_t i = 0; i < SD_COUNT(backends); i++) {
    size_t length = strlen(backends[i]->name);
    out->device_type = backends[i]->type;
    if (strncmp(text, backends[i]->name, length) == 0 &&
        parse_index(text + length, &out->device_id))
      return SD_OK;
  }
  return sd_fail(err, SD_INVALID,
                 "'%s' is not a device\n  Write cpu, opencl, or opencl:N with N from 0 to %d", text,
                 MRT_DEVICES_MAX - 1);
}

sd_status mrt_device_check(DLDevice device, sd_error *err) {
  const mrt_backend *backend = mrt_backend_of(device.device_type);
  if (!backend)
    return sd_fail(err, SD_ABSENT, "there is no device of type %d\n  Use the CPU (1) or OpenCL (4)",
                   device.device_type);
  device_state *state = state_of(device);
  if (!state)
    return sd_fail(err, SD_ABSENT, "there is no device %s:%d", backend->name, device.device_id);
  if (atomic_load(&state->faulted))
    return sd_fail(err, SD_DEVICE, "%s:%d has faulted: %s\n  Only a new process can use it again",
                   backend->name, device.device_id, state->cause);
  SD_TRY(backend->open(device.device_id, err));
  if (!atomic_load(&state->used)) atomic_store(&state->used, true);
  return SD_OK;
}

sd_status mrt_device_attribute(DLDevice device, mrt_attribute attribute, mrt_value *out,
                               sd_error *err) {
  *out = mrt_null_value();
  sd_status status = mrt_device_check(device, err);
  if (attribute == MRT_ATTRIBUTE_EXISTS && (status == SD_OK || status == SD_ABSENT)) {
    *out = mrt_int_value(status == SD_OK);
    return SD_OK;
  }
  SD_TRY(status);
  return mrt_backend_of(device.device_type)->attribute(device.device_id, attribute, out, err);
}

void mrt_device_fault(DLDevice device, const char *cause) {
  device_state *state = state_of(device);
  if (!state || atomic_exchange(&state->fault_claimed, true)) return;
  snprintf(state->cause, sizeof state->cause, "%s", cause);
  atomic_store(&state->faulted, true);
}

bool mrt_devices_faulted(void) {
  for (size_t type = 0; type < SD_COUNT(backends); type++)
    for (int index = 0; index < MRT_DEVICES_MAX; index++)
      if (atomic_load(&states[type][index].faulted)) return true;
  return false;
}

sd_status mrt_devices_reset(sd_deadline deadline, sd_error *err) {
  sd_status result = SD_OK;
  for (size_t type = 0; type < SD_COUNT(backends); type++) {
    for (int index = 0; index < MRT_DEVICES_MAX; index++) {
      if (!atomic_load(&states[type][index].used)) continue;
      sd_error failure;
      sd_status status =
          mrt_device_reset((DLDevice){backends[type]->type, index}, deadline, &failure);
      // A device that stayed with the parent at a fork has nothing here to reset.
      if (status == SD_OK || status == SD_DENIED || result != SD_OK) continue;
      result = status;
      *err = failure;
    }
  }
  return result;
}
