// A call's stack: its innermost native frames, as far as the interpreter, and then Python's.
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

#include "disturb/preload/preload.h"

// Deeper frames would make a new point of every path to one routine. A finding shows more.
enum { NATIVE_HASHED = 8, PYTHON_HASHED = 8, NATIVE_SHOWN = 10 };

typedef struct walk {
  uint64_t hash;
  uint32_t count;
  sd_shared_frame *out;
} walk;

static void copy_frame(uintptr_t address, const struct dl_find_object *module,
                       sd_shared_frame *out) {
  const char *file = module->dlfo_link_map->l_name;
  *out = (sd_shared_frame){.address = address,
                           .module_start = (uintptr_t)module->dlfo_map_start,
                           .module_end = (uintptr_t)module->dlfo_map_end};
  if (*file) memcpy(out->file, file, strnlen(file, sizeof out->file - 1));
  else SHIM_SYSCALL(SYS_readlinkat, 0, "/proc/self/exe", out->file, sizeof out->file - 1);
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument) {
  walk *self = argument;
  uintptr_t address = _Unwind_GetIP(context);
  struct dl_find_object module;
  if (is_interpreter(address) || _dl_find_object((void *)(address - 1), &module) != 0)
    return _URC_END_OF_STACK;
  const char *name = basename(module.dlfo_link_map->l_name);
  if (starts_with(name, "libshakedown-") || starts_with(name, "libc.so") ||
      starts_with(name, "libc-2."))
    return _URC_NO_REASON;
  // Python's own extension modules differ from one build of it to the next.
  if (self->count < NATIVE_HASHED && !strstr(module.dlfo_link_map->l_name, "/lib-dynload/"))
    self->hash = sd_mix(sd_mix_text(self->hash, name), address - module.dlfo_link_map->l_addr);
  if (self->out) copy_frame(address, &module, &self->out[self->count]);
  return ++self->count < (self->out ? NATIVE_SHOWN : NATIVE_HASHED) ? _URC_NO_REASON
                                                                    : _URC_END_OF_STACK;
}

uint64_t hash_stack(const char *call_name, sd_shared_step *out) {
  walk self = {sd_mix_text(0, call_name), .out = out ? out->frames : NULL};
  _Unwind_Backtrace(visit, &self);
  python_frames(PYTHON_HASHED, &self.hash, NULL);
  if (out)
    out->frame_count = self.count + python_frames(SD_DISTURB_FRAMES - self.count, &(uint64_t){0},
                                                  out->frames + self.count);
  return self.hash;
}
