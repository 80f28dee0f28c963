// Modules of the CPU: shared libraries of kernels.
#include "runtime/device/cpu.h"
#include "runtime/kernel/host.h"
#include "runtime/kernel/shared_object.h"
#include "runtime/object/registry.h"

#include <dlfcn.h>
#include <stdio.h>

enum { SYMBOL_MAX = 1024 };

// A registered function that the library's kernels have looked up, and keep a pointer to.
typedef struct import {
  struct import *next;
  mrt_function *function;
} import;

typedef struct library {
  mrt_loaded_module base;
  mrt_shared_object file;
  _Atomic(import *) imports;
} library;

typedef struct entry_point {
  mrt_object object;
  library *owner;
  mrt_abi_kernel *kernel;
} entry_point;

static void entry_point_destroy(mrt_object *object) { mrt_release(((entry_point *)object)->owner); }

static const mrt_type entry_point_type = {.name = "CPU kernel", .destroy = entry_point_destroy};

static sd_status call_entry_point(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const entry_point *entry = (const entry_point *)call->environment;
  return mrt_host_call(entry->kernel, call, result, err);
}

static sd_status library_find(mrt_module *module, const char *name, sd_deadline deadline,
                              mrt_function **out, sd_error *err) {
  library *self = (library *)module;
  if (strcmp(name, "__tvm_main__") == 0) name = "main"; // as clients up to TVM 0.21 call it
  char symbol[SYMBOL_MAX];
  if (snprintf(symbol, sizeof symbol, MRT_ABI_PREFIX "%s", name) >= SYMBOL_MAX) return SD_OK;
  // These are the ABI's own variables, which must not be called.
  void *address = strncmp(name, "_library_", 9) == 0 ? NULL : dlsym(self->file.handle, symbol);
  if (!address) return SD_OK;
  MRT_AUTO entry_point *entry = mrt_object_new(&entry_point_type, sizeof *entry);
  if (!entry) return sd_fail(err, SD_NO_MEMORY, "out of memory finding %s", name);
  entry->owner = mrt_retain(self);
  entry->kernel = (mrt_abi_kernel *)address;
  MRT_AUTO mrt_function *body = NULL;
  SD_TRY(mrt_function_new(call_entry_point, entry, &body, err));
  body->reruns = true;
  return mrt_cpu_kernel_new(body, out, err);
}

static void library_destroy(mrt_object *object) {
  library *self = (library *)object;
  mrt_shared_object_close(&self->file);
  for (import *item = self->imports, *next = NULL; item; item = next) {
    next = item->next;
    mrt_release(item->function);
    free(item);
  }
  mrt_host_trim_workspaces();
}

static const mrt_type library_type = {
    .name = "CPU module", .parent = &mrt_loaded_module_type, .destroy = library_destroy};

static sd_status check_supported(void *handle, sd_error *err) {
  if (dlsym(handle, "__tvm_main__"))
    return sd_fail(err, SD_INVALID,
                   "it has the kernel ABI of TVM 0.21 or earlier\n"
                   "  Export it with TVM 0.22 or later");
  if (dlsym(handle, MRT_ABI_PREFIX "_library_bin"))
    return sd_fail(err, SD_INVALID,
                   "it embeds other modules, such as GPU code\n"
                   "  Export kernels for the llvm or c target alone");
  return SD_OK;
}

sd_status mrt_library_load(mrt_artifact artifact, DLDevice device, mrt_loaded_module **out,
                           sd_error *err) {
  MRT_AUTO library *self = mrt_object_new(&library_type, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a module");
  self->base.module.find = library_find;
  SD_TRY(mrt_shared_object_open(artifact, &self->file, err));
  SD_TRY(check_supported(self->file.handle, err));
  mrt_host_bind(self->file.handle, self);
  *out = (mrt_loaded_module *)SD_MOVE(self);
  return SD_OK;
}

static sd_status import_function(library *self, const char *name, void **out, sd_error *err) {
  if (!self) return sd_fail(err, SD_INVALID, "a kernel looked %s up without its module", name);
  MRT_AUTO mrt_function *function = mrt_registry_find(name);
  if (!function)
    return sd_fail(err, SD_NOT_FOUND, "the kernel calls %s, which is not registered", name);
  *out = function;
  for (const import *item = self->imports; item; item = item->next)
    if (item->function == function) return SD_OK;
  import *added = malloc(sizeof *added);
  if (!added) return sd_fail(err, SD_NO_MEMORY, "out of memory importing %s", name);
  *added = (import){.next = self->imports, .function = SD_MOVE(function)};
  while (!atomic_compare_exchange_weak(&self->imports, &added->next, added)) continue;
  return SD_OK;
}

int TVMFFIEnvModLookupFromImports(void *module, const char *name, void **function) {
  sd_error err;
  if (import_function(module, name, function, &err) == SD_OK) return 0;
  *function = NULL;
  return mrt_host_raise(&err);
}

int TVMBackendGetFuncFromEnv(void *module, const char *name, void **function) {
  return TVMFFIEnvModLookupFromImports(module, name, function);
}
