// The memory that the census shares with the shim, and the environment that loads the shim. Our own
// limits are the job's too: where they leave no room, the job runs without it.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "leak/census/internal.h"
#include "process/preload.h"

// A process's age is in epochs, which are samples by the clock until the first mark.
enum { NEWBORN_TIMED_SAMPLES = 7, NEWBORN_MARKS = 2, IMPORT_TIMED_SAMPLES = 14, IMPORT_MARKS = 4 };

static rlim_t limit_on(__rlimit_resource_t resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

// The memory is sparse, but counts in full as a file.
static uint32_t slots_allowed(void) {
  rlim_t largest = limit_on(RLIMIT_FSIZE);
  if (largest >= (rlim_t)sd_slot_offset(SD_SLOTS)) return SD_SLOTS;
  return largest < sizeof(sd_shared) ? 0
                                     : (uint32_t)((largest - sizeof(sd_shared)) / sizeof(sd_slot));
}

static sd_shared *map_shared(sd_census *census, uint32_t slots) {
  census->memory_fd = memfd_create("shakedown-census", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (census->memory_fd < 0 || ftruncate(census->memory_fd, sd_slot_offset(slots)) != 0 ||
      fcntl(census->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return NULL;
  sd_shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                           census->memory_fd, 0);
  if (shared == MAP_FAILED) return NULL;
  shared->format = SD_SHARED_FORMAT;
  shared->slot_count = slots;
  snprintf(shared->temporary_folder, sizeof shared->temporary_folder, "%s/", sd_temp_root());
  shared->epoch = 1;
  shared->newborn_epochs = NEWBORN_TIMED_SAMPLES;
  shared->import_epochs = IMPORT_TIMED_SAMPLES;
  shared->words_used = 1;
  shared->sites_used = SD_RESOURCES;
  return shared;
}

static sd_status prepare_environment(sd_census *census, sd_error *err) {
  char shim[PATH_MAX];
  SD_TRY(sd_loadable_path("libshakedown-shim.so", shim, &census->shim_fd, err));
  sd_put_first(&census->environment, "LD_PRELOAD", shim);
  sd_put_first(&census->environment, "OPENCL_LAYERS", shim);
  sd_put_first(&census->environment, "ASAN_OPTIONS", SD_CENSUS_ASAN_OPTIONS);
  sd_strings_add(&census->environment, SD_CENSUS_VARIABLE "=/proc/%d/fd/%d", getpid(),
                 census->memory_fd);
  return SD_OK;
}

sd_status sd_census_share(sd_census *census, sd_error *err) {
  uint32_t slots = slots_allowed();
  if (limit_on(RLIMIT_AS) < 2 * (rlim_t)sd_slot_offset(1))
    census->no_shim = sd_copy_text(sd_no_room_for_shim);
  else if (!slots) census->no_shim = sd_copy_text(sd_no_slot_for_shim);
  else if (!(census->shared = map_shared(census, slots)))
    census->no_shim = sd_format("we could not make memory to share with it: %s", strerror(errno));
  return census->shared ? prepare_environment(census, err) : SD_OK;
}

void sd_census_count_age_in_marks(sd_census *census) {
  if (!census->shared) return;
  census->shared->newborn_epochs = NEWBORN_MARKS;
  census->shared->import_epochs = IMPORT_MARKS;
}

static void unmap_slots(sd_census *census) {
  for (size_t i = 0; i < SD_SLOTS; i++)
    if (census->slots[i]) munmap((void *)SD_MOVE(census->slots[i]), sizeof(sd_slot));
}

void sd_census_unshare(sd_census *census) {
  unmap_slots(census);
  if (census->shared) munmap(census->shared, sizeof *census->shared);
  sd_close(&census->memory_fd);
  sd_close(&census->shim_fd);
  sd_strings_free(&census->environment);
  free(census->no_shim);
}

const sd_slot *sd_census_slot(sd_census *census, const sd_member *process) {
  if (process->slot < 0 || sd_census_flags(census, process) & SD_OWNER_ASIDE) return NULL;
  const sd_slot **slot = &census->slots[process->slot];
  if (*slot) return *slot;
  if (limit_on(RLIMIT_AS) != RLIM_INFINITY) unmap_slots(census);
  void *mapped = mmap(NULL, sizeof(sd_slot), PROT_READ, MAP_SHARED | MAP_NORESERVE,
                      census->memory_fd, sd_slot_offset((uint32_t)process->slot));
  census->slots_unread |= mapped == MAP_FAILED;
  return *slot = mapped == MAP_FAILED ? NULL : mapped;
}

uint32_t sd_census_flags(const sd_census *census, const sd_member *process) {
  return census->shared->owners[process->slot].flags;
}
