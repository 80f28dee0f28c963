#include "process/preload.h"

#include <fcntl.h>

#include "base/install.h"

sd_status sd_loadable_path(const char *name, char out[PATH_MAX], int *library_fd, sd_error *err) {
  char part[PATH_MAX];
  SD_TRY(sd_path(part, err, "libexec/shakedown/%s", name));
  SD_TRY(sd_install_path(part, out, err));
  // The loader splits its list at these, and has no way to quote them.
  if (!strpbrk(out, ": ")) return SD_OK;
  *library_fd = open(out, O_RDONLY | O_CLOEXEC);
  if (*library_fd < 0) return sd_fail_errno(err, "cannot open %s", out);
  return sd_path(out, err, "/proc/%d/fd/%d", getpid(), *library_fd);
}

void sd_put_first(sd_strings *settings, const char *name, const char *item) {
  size_t size = strlen(name);
  SD_EACH(setting, settings) {
    if (strncmp(*setting, name, size) != 0 || (*setting)[size] != '=') continue;
    sd_set_text(setting, "%s=%s:%s", name, item, *setting + size + 1);
    return;
  }
  const char *old = getenv(name);
  sd_strings_add(settings, "%s=%s%s%s", name, item, old && *old ? ":" : "", old ? old : "");
}
