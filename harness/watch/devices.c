#include "watch/devices.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/install.h"
#include "devices/apis.h"

static void put_first(sd_strings *environment, const char *name, const char *item) {
  size_t size = strlen(name);
  SD_EACH(setting, environment) {
    if (strncmp(*setting, name, size) != 0 || (*setting)[size] != '=') continue;
    sd_set_text(setting, "%s=%s:%s", name, item, *setting + size + 1);
    return;
  }
  const char *old = getenv(name);
  sd_strings_add(environment, "%s=%s%s%s", name, item, old && *old ? ":" : "", old ? old : "");
}

static sd_status load_first(sd_strings *environment, const char *name, const char *installed,
                            int *library_fd, sd_error *err) {
  char library[PATH_MAX];
  SD_TRY(sd_install_path(installed, library, err));
  // The loader splits its list at these, and has no way to quote them.
  if (strpbrk(library, ": ")) {
    *library_fd = open(library, O_RDONLY | O_CLOEXEC);
    if (*library_fd < 0) return sd_fail_errno(err, "cannot open %s", library);
    SD_TRY(sd_path(library, err, "/proc/%d/fd/%d", getpid(), *library_fd));
  }
  put_first(environment, name, library);
  return SD_OK;
}

sd_status sd_preload_cuda(sd_strings *environment, int *library_fd, sd_error *err) {
  // gcc's ASan would refuse to start behind another library.
  put_first(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return load_first(environment, "LD_PRELOAD", "libexec/shakedown/" SD_CUDA_PRELOAD, library_fd,
                    err);
}

// The first layer is the nearest to the driver, and so is in none of the stacks that the shim
// reads.
sd_status sd_add_opencl_layer(sd_strings *environment, int *library_fd, sd_error *err) {
  return load_first(environment, "OPENCL_LAYERS", "libexec/shakedown/" SD_OPENCL_LAYER, library_fd,
                    err);
}
