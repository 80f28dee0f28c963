#include "leak/shim/rules.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

shim_cached_rule shim_rule_cache[1 << SHIM_RULE_CACHE_BITS];
_Atomic uint64_t shim_code_version;

// libgcc's frozen interface to one row of the unwind tables; it has no public header. The shim
// links a private copy, which knows no frames registered by a JIT and therefore takes no lock.
typedef struct frame_state {
  void *cfa, *exception;
  long cfa_offset, arguments_size;
  long offsets[SHIM_DWARF_REGISTERS];
  unsigned short cfa_register, return_column;
  char how_saved[SHIM_DWARF_REGISTERS];
} frame_state;
enum { SAVED_AT_OFFSET = 1 };
frame_state *__frame_state_for(void *address, frame_state *state);

static uint32_t intern_module(const char *name) {
  union {
    char text[SD_LOGGED_PATH_MAX];
    uint32_t words[SD_LOGGED_PATH_MAX / sizeof(uint32_t)];
  } path = {{0}};
  size_t room = sizeof path.text - 1;
  if (!*name) {
    SHIM_SYSCALL(SYS_readlink, "/proc/self/exe", path.text, room);
  } else {
    if (*name != '/' && SHIM_SYSCALL(SYS_getcwd, path.text, room - 1) > 0)
      path.text[strlen(path.text)] = '/';
    size_t used = strlen(path.text);
    memcpy(path.text + used, name, strnlen(name, room - used));
  }
  return shim_intern(path.words, (uint32_t)(strlen(path.text) / sizeof(uint32_t) + 1));
}

static void learn_step(uintptr_t call, shim_rule *rule) {
  const long word = sizeof(uintptr_t);
  frame_state row;
  if (!__frame_state_for((void *)call, &row)) return;
  bool usual = row.how_saved[SHIM_DWARF_RETURN] == SAVED_AT_OFFSET &&
               row.offsets[SHIM_DWARF_RETURN] == -word &&
               (row.cfa_register == SHIM_DWARF_SP || row.cfa_register == SHIM_DWARF_FP) &&
               row.cfa_offset > 0 && row.cfa_offset / word < 1 << 22;
  long fp_words =
      row.how_saved[SHIM_DWARF_FP] == SAVED_AT_OFFSET ? -row.offsets[SHIM_DWARF_FP] / word : 0;
  if (!usual || fp_words < 0 || fp_words > UINT16_MAX) return;
  rule->size_words = (uint64_t)(row.cfa_offset / word) & 0x3fffff;
  rule->fp_words = (uint16_t)fp_words;
  rule->based_on_fp = row.cfa_register == SHIM_DWARF_FP;
}

shim_rule shim_learn_rule(uintptr_t address) {
  shim_rule rule = {.bits = 0};
  uintptr_t call = address - 1;
  struct dl_find_object module;
  if (_dl_find_object((void *)call, &module) != 0) return rule;
  uintptr_t start = (uintptr_t)module.dlfo_map_start;
  uintptr_t own = (uintptr_t)shim_rule_cache;
  if (own < start || own >= (uintptr_t)module.dlfo_map_end) {
    uint32_t frame[] = {intern_module(module.dlfo_link_map->l_name), (uint32_t)(address - start)};
    rule.frame = shim_intern(frame, 2) & 0xffffff;
  }
  learn_step(call, &rule);
  return rule;
}

SHIM_EXPORT int dlclose(void *handle) {
  int result = SHIM_NEXT(dlclose)(handle);
  shim_code_version += UINT64_C(0x9e3779b97f4a7c15);
  return result;
}
