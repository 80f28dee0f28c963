#include "leak/shim/rules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>

#include "leak/shim/python.h"
#include "leak/shim/record_cache.h"

_Atomic uint64_t shim_code_version;

// Where the modules that have rules were loaded. With more than fit, any dlclose voids all rules.
static _Atomic uintptr_t module_starts[512];
static _Atomic size_t module_count;
enum { MODULES_MAX = sizeof module_starts / sizeof *module_starts };

// Not inlined, so that its buffer and libgcc's are not on the stack at once.
__attribute__((noinline)) static uint32_t intern_module(const char *name) {
  union {
    char text[SD_LOGGED_PATH_MAX];
    uint32_t words[SD_LOGGED_PATH_MAX / sizeof(uint32_t)];
  } path = {{0}};
  size_t room = sizeof path.text - 1;
  if (!*name) {
    SHIM_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.text, room);
  } else {
    if (*name != '/' && SHIM_SYSCALL(SYS_getcwd, path.text, room - 1) > 0)
      path.text[strlen(path.text)] = '/';
    size_t used = strlen(path.text);
    memcpy(path.text + used, name, strnlen(name, room - used));
  }
  return shim_intern_text(path.words, strlen(path.text));
}

static uint32_t module_record(const struct dl_find_object *module) {
  uintptr_t start = (uintptr_t)module->dlfo_map_start;
  uint64_t key = shim_mix(start, shim_code_version);
  uint32_t record = shim_recall(key);
  if (record) return record;
  size_t at = module_count++;
  if (at < MODULES_MAX) module_starts[at] = start;
  return shim_remember(key, intern_module(module->dlfo_link_map->l_name));
}

static bool contains(const struct dl_find_object *module, uintptr_t address) {
  return address >= (uintptr_t)module->dlfo_map_start && address < (uintptr_t)module->dlfo_map_end;
}

shim_rule shim_learn_rule(uintptr_t address) {
  shim_rule rule = {.bits = 0};
  uintptr_t call = address - 1;
  struct dl_find_object module;
  if (_dl_find_object((void *)call, &module) != 0) return rule;
  if (!contains(&module, (uintptr_t)module_starts)) {
    uint32_t frame[SD_NATIVE_FRAME_WORDS] = {
        module_record(&module), (uint32_t)(address - (uintptr_t)module.dlfo_map_start)};
    rule.frame = shim_intern(frame, SD_NATIVE_FRAME_WORDS) & 0xffffff;
  }
  rule.in_interpreter = shim_python.has_own_module && contains(&module, shim_python.evaluator);
  rule.in_evaluator = call - shim_python.evaluator < shim_python.evaluator_size;
  rule.step = shim_learn_step(call).bits & ((UINT64_C(1) << SHIM_STEP_BITS) - 1);
  return rule;
}

static bool all_modules_remain(void) {
  struct dl_find_object module;
  size_t count = module_count;
  for (size_t i = 0; i < count; i++)
    if (i == MODULES_MAX || _dl_find_object((void *)module_starts[i], &module) != 0) return false;
  return true;
}

static int read_loads(struct dl_phdr_info *module, size_t size, void *loads) {
  *(unsigned long long *)loads = module->dlpi_adds;
  return 1;
}

// A tuner unloads a kernel in each trial, but kernels seldom allocate, so the rules mostly stay.
// If anything was loaded meanwhile, it may stand in the place of what has gone.
SHIM_EXPORT int dlclose(void *handle) {
  unsigned long long loads_before = 0, loads_after = 0;
  dl_iterate_phdr(read_loads, &loads_before);
  int result = SHIM_NEXT(dlclose)(handle);
  bool all_remain = all_modules_remain();
  dl_iterate_phdr(read_loads, &loads_after);
  if (!all_remain || loads_after != loads_before) {
    module_count = 0;
    shim_code_version += SHIM_GOLDEN;
  }
  return result;
}
