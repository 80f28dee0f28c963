#include "leak/shim/rules.h"

#include <dlfcn.h>
#include <link.h>

#include "leak/shim/python.h"

// Its range does not tell: another library can lie between the loader's segments.
static bool contains(const struct dl_find_object *module, uintptr_t address) {
  struct dl_find_object owner;
  return _dl_find_object((void *)address, &owner) == 0 &&
         owner.dlfo_link_map->l_addr == module->dlfo_link_map->l_addr;
}

shim_rule shim_learn_rule(uintptr_t address) {
  shim_rule rule = {.bits = 0};
  uintptr_t call = address - 1;
  struct dl_find_object module;
  if (_dl_find_object((void *)call, &module) != 0) return rule;
  if (!contains(&module, (uintptr_t)&shim_code_version)) {
    uint32_t frame[SD_NATIVE_FRAME_WORDS] = {
        shim_module_record(&module), (uint32_t)(address - (uintptr_t)module.dlfo_map_start)};
    rule.frame = shim_intern(frame, SD_NATIVE_FRAME_WORDS) & 0xffffff;
  }
  rule.in_interpreter = shim_python.has_own_module && contains(&module, shim_python.evaluator);
  rule.in_evaluator = call - shim_python.evaluator < shim_python.evaluator_size;
  rule.step = shim_learn_step(call).bits & ((UINT64_C(1) << SHIM_STEP_BITS) - 1);
  return rule;
}
