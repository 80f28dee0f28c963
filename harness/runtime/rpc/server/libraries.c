#include "runtime/rpc/server/libraries.h"

#include <dlfcn.h>

#include "base/file.h"

static sd_status for_each(const char *list, sd_status (*visit)(const char *, sd_error *),
                          sd_error *err) {
  for (const char *rest = list; rest && *rest; rest += *rest == ':') {
    char path[PATH_MAX];
    int size = (int)strcspn(rest, ":");
    SD_TRY(sd_path(path, err, "%s%.*s", *rest == '/' ? "" : "./", size, rest));
    if (size > 0) SD_TRY(visit(path, err));
    rest += size;
  }
  return SD_OK;
}

static sd_status check(const char *path, sd_error *err) {
  if (access(path, R_OK) == 0) return SD_OK;
  sd_error_set_errno(err, "--load-library: cannot read %s", path);
  return err->status = SD_INVALID;
}

static sd_status load(const char *path, sd_error *err) {
  if (dlopen(path, RTLD_LAZY | RTLD_GLOBAL)) return SD_OK;
  return sd_fail(err, SD_FAILED, "the server's --load-library: %s", dlerror());
}

sd_status mrt_libraries_check(const char *list, sd_error *err) {
  return for_each(list, check, err);
}

sd_status mrt_libraries_load(const char *list, sd_error *err) { return for_each(list, load, err); }
