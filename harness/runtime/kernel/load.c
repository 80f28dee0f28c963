#include "runtime/kernel/load.h"

#include "base/file.h"
#include "runtime/defect.h"
#include "runtime/kernel/loaded.h"
#include "runtime/object/fork_lock.h"

#include <sys/stat.h>
#include <utlist.h>

enum { ARTIFACT_MAX = 1 << 30 };

static const struct {
  DLDeviceType type;
  mrt_loader *load;
} loaders[] = {{kDLCPU, mrt_library_load}, {kDLOpenCL, mrt_opencl_program_load}};

// The table finds modules for those who load a file again. It owns none of them.
MRT_FORK_LOCK(table_lock, NULL)
static mrt_loaded_module *table;
static size_t slots_per_device = MRT_MODULE_SLOTS_DEFAULT;

static void leave_table(mrt_object *object) {
  mrt_loaded_module *module = (mrt_loaded_module *)object;
  MRT_HOLD(&table_lock);
  if (module->prev) DL_DELETE(table, module);
}

const mrt_type mrt_loaded_module_type = {
    .name = "loaded module", .parent = &mrt_module_type, .destroy = leave_table};

void mrt_module_set_slots(size_t slots) {
  MRT_HOLD(&table_lock);
  slots_per_device = slots;
}

static mrt_loaded_module *find_loaded(DLDevice device, uint64_t path_hash, uint64_t content_hash) {
  MRT_HOLD(&table_lock);
  for (mrt_loaded_module *module = table; module; module = module->next)
    if (mrt_same_device(module->device, device) && module->path_hash == path_hash &&
        module->content_hash == content_hash && mrt_retain_if_alive(module))
      return module;
  return NULL;
}

static sd_status enter_table(mrt_loaded_module *added, sd_error *err) {
  MRT_HOLD(&table_lock);
  size_t taken = 0;
  for (const mrt_loaded_module *module = table; module; module = module->next)
    taken += mrt_same_device(module->device, added->device);
  if (taken >= slots_per_device)
    return sd_fail(err, SD_LIMIT,
                   "the device already holds %zu modules\n"
                   "  Release the modules, and the functions of them, that are no longer needed",
                   taken);
  DL_APPEND(table, added);
  return SD_OK;
}

static sd_status load_artifact(mrt_artifact artifact, DLDevice device, mrt_loaded_module **out,
                               sd_error *err) {
  for (size_t i = 0; i < SD_COUNT(loaders); i++)
    if (loaders[i].type == device.device_type) return loaders[i].load(artifact, device, out, err);
  return sd_fail(err, SD_INVALID, "this device takes no modules");
}

static sd_status load_file(const char *path, DLDevice device, mrt_module **out, sd_error *err) {
  char absolute[PATH_MAX];
  struct stat file;
  if (!realpath(path, absolute) || stat(absolute, &file) != 0)
    return sd_fail_errno(err, "finding the file");
  if (!S_ISREG(file.st_mode)) return sd_fail(err, SD_INVALID, "it is not a regular file");
  SD_AUTO_BUFFER content = {0};
  SD_TRY(sd_read_file(absolute, ARTIFACT_MAX, &content, err));
  mrt_artifact artifact = {absolute, sd_buffer_bytes(&content)};
  uint64_t path_hash = sd_hash(SD_HASH_START, sd_bytes_of(absolute));
  uint64_t content_hash = sd_hash(SD_HASH_START, artifact.content);

  MRT_AUTO mrt_loaded_module *module = find_loaded(device, path_hash, content_hash);
  if (!module) {
    SD_TRY(load_artifact(artifact, device, &module, err));
    module->device = device;
    module->path_hash = path_hash;
    module->content_hash = content_hash;
    SD_TRY(enter_table(module, err));
    if (MRT_DEFECT(MODULE_TABLE_LEAK)) mrt_retain(module);
  }
  *out = (mrt_module *)SD_MOVE(module);
  return SD_OK;
}

sd_status mrt_module_load(const char *path, DLDevice device, mrt_module **out, sd_error *err) {
  *out = NULL;
  SD_TRY(mrt_device_check(device, err));
  if (load_file(path, device, out, err) != SD_OK) return sd_wrap(err, "cannot load %s", path);
  return SD_OK;
}
