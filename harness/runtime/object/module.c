#include "runtime/object/module.h"

const mrt_type mrt_module_type = {.name = "module"};

sd_status mrt_module_find(mrt_module *module, const char *name, sd_deadline deadline,
                          mrt_function **out, sd_error *err) {
  *out = NULL;
  return module->find(module, name, deadline, out, err);
}

sd_status mrt_module_function(mrt_module *module, const char *name, sd_deadline deadline,
                              mrt_function **out, sd_error *err) {
  SD_TRY(mrt_module_find(module, name, deadline, out, err));
  return *out ? SD_OK : sd_fail(err, SD_NOT_FOUND, "the module has no function called %s", name);
}
