// Counts for the library that --cuda preloads.
#include <dlfcn.h>
#include <string.h>

#include "devices/counter.h"
#include "leak/shim/objects.h"

const char *shim_cuda_path;

// No address or handle reaches the top byte.
static uintptr_t key_of(sd_device_resource resource, uintptr_t handle) {
  return handle ? handle ^ (uintptr_t)resource << 56 : 0;
}

static void add(sd_device_resource resource, uintptr_t handle, uint64_t bytes, uintptr_t owner,
                shim_caller caller) {
#define RESOURCE(name, ...) [SD_DEVICE_##name] = SD_RESOURCE_##name,
  static const sd_resource resources[] = {SD_DEVICE_RESOURCES(RESOURCE)};
  SHIM_ENTER(counting);
  if (counting)
    shim_object_add_owned(key_of(resource, handle), shim_site(resources[resource], caller), bytes,
                          1, owner);
}

static uint32_t serial_of(sd_device_resource resource, uintptr_t handle) {
  return shim_object_serial(key_of(resource, handle));
}

static void remove_object(sd_device_resource resource, uintptr_t handle, uint32_t serial) {
  shim_object_remove(key_of(resource, handle), serial);
}

static void note_unknown(const char *name) {
  char *list = shim_shared->unknown_entry_points;
  size_t room = sizeof shim_shared->unknown_entry_points - 1, used = strnlen(list, room);
  if (memmem(list, used, name, strlen(name)) || used + strlen(name) + 2 > room) return;
  stpcpy(stpcpy(list + used, used ? ", " : ""), name);
}

static void note_overflow(void) { shim_set_flags(SD_OWNER_OVERFLOWED); }

void shim_attach_devices(void) {
  static const sd_device_counter counter = {
      add, serial_of, remove_object, shim_objects_remove_owned, note_unknown, note_overflow};
  const sd_device_counter **wanted = dlsym(RTLD_DEFAULT, SD_CUDA_COUNTER);
  Dl_info library;
  if (!wanted || !dladdr(wanted, &library)) return;
  *wanted = &counter;
  shim_cuda_path = library.dli_fname;
  shim_set_flags(SD_OWNER_CUDA);
}
