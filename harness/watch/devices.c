#include "watch/devices.h"

#include "devices/apis.h"
#include "process/preload.h"

static sd_status load_first(sd_strings *environment, const char *list, const char *name,
                            int *library_fd, sd_error *err) {
  char library[PATH_MAX];
  SD_TRY(sd_loadable_path(name, library, library_fd, err));
  sd_put_first(environment, list, library);
  return SD_OK;
}

sd_status sd_preload_cuda(sd_strings *environment, int *library_fd, sd_error *err) {
  // gcc's ASan would refuse to start behind another library.
  sd_put_first(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return load_first(environment, "LD_PRELOAD", SD_CUDA_PRELOAD, library_fd, err);
}

// The first layer is the nearest to the driver, and so is in none of the stacks that the shim
// reads.
sd_status sd_add_opencl_layer(sd_strings *environment, int *library_fd, sd_error *err) {
  return load_first(environment, "OPENCL_LAYERS", SD_OPENCL_LAYER, library_fd, err);
}
