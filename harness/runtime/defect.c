#include "runtime/defect.h"

#ifdef MRT_WITH_DEFECTS

#include "base/program.h"
#include "base/text.h"

mrt_defect mrt_selected_defect = MRT_DEFECT_NONE;

#define DEFECT_ID(name, id) id,

sd_status mrt_defect_select(const char *id, sd_error *err) {
  static const char *const ids[] = {MRT_DEFECT_LIST(DEFECT_ID)};
  sd_nearest nearest = {.typed = id};
  for (size_t i = 0; i < SD_COUNT(ids); i++) {
    sd_nearest_offer(&nearest, ids[i]);
    if (strcmp(ids[i], id) != 0) continue;
    mrt_selected_defect = (mrt_defect)i;
    return setenv(MRT_DEFECT_VARIABLE, ids[i], 1) == 0 ? SD_OK : sd_fail_errno(err, "setenv");
  }
  return sd_fail(err, SD_INVALID, "unknown defect '%.80s'\n  Did you mean %s?", id, nearest.best);
}

__attribute__((constructor)) static void select_from_environment(void) {
  const char *id = getenv(MRT_DEFECT_VARIABLE);
  sd_error err;
  if (!id || !*id || mrt_defect_select(id, &err) == SD_OK) return;
  sd_print_error(MRT_DEFECT_VARIABLE, &err);
  _exit(SD_EXIT_USAGE);
}

#endif
