#include "base/install.h"

sd_status sd_install_path(const char *part, char out[PATH_MAX], sd_error *err) {
  char prefix[PATH_MAX];
  if (!realpath("/proc/self/exe", prefix)) {
    sd_error_set_errno(err, "cannot find this program's own file; is /proc mounted?");
    return err->status = SD_ABSENT;
  }
  // From PREFIX/bin/shakedown to PREFIX.
  for (int level = 0; level < 2; level++) {
    char *slash = strrchr(prefix, '/');
    if (slash) *slash = '\0';
  }
  SD_TRY(sd_path(out, err, "%s/%s", prefix, part));
  if (access(out, F_OK) == 0) return SD_OK;
  return sd_fail(err, SD_ABSENT,
                 "%s is missing\n  Install the whole of shakedown again, with cmake --install",
                 out);
}
