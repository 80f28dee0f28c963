// What /proc tells of a process's threads and memory, and what the shim cannot count in it.
#include <stdio.h>

#include "leak/binary.h"
#include "leak/census/internal.h"
#include "process/fields.h"
#include "process/maps.h"

// The shim counts the program's own mappings, but not the loader's. Without it, all count that an
// allocator or a thread's stack would not explain.
static bool counts(const sd_mapping *each, bool has_shim) {
  if (*each->path == '/') return !has_shim || each->executable;
  bool like_heap_or_guard = !each->shared && !each->executable && each->readable == each->writable;
  return !has_shim && *each->path != '[' && !like_heap_or_guard;
}

static void note_libraries(sd_member *process, const char *maps) {
  static const char *const drivers[] = {"/libpocl", "-opencl.so", "/libamdocl", "/libigdrcl"};
  for (size_t i = 0; i < SD_COUNT(drivers); i++) process->has_opencl |= !!strstr(maps, drivers[i]);
  process->lifetime->runs_python = strstr(maps, "/bin/python3") || strstr(maps, "/libpython3");
}

static void count_maps(sd_member *process, bool has_shim) {
  SD_AUTO_BUFFER text = {0};
  if (process->stat.virtual_bytes != process->mapped_at_size &&
      sd_proc_read(process->pid, "maps", &text) && text.size) {
    process->mapped_at_size = process->stat.virtual_bytes;
    process->mapped = (sd_amount){{0}};
    note_libraries(process, sd_buffer_text(&text));
    sd_mapping each;
    for (const char *rest = sd_buffer_text(&text); sd_parse_mapping(&rest, &each);)
      if (counts(&each, has_shim)) process->mapped.of[SD_BYTES] += (int64_t)(each.end - each.start);
  }
  sd_counter_key key = {.resource = has_shim ? SD_RESOURCE_LIBRARY : SD_RESOURCE_MAPPED};
  sd_counter_of(process, key)->amount = process->mapped;
}

static int64_t status_bytes(const sd_buffer *status, const char *field) {
  return (int64_t)sd_parse_number(sd_buffer_text(status), field, 10) * 1024;
}

static void count_resident(sd_member *process) {
  SD_AUTO_BUFFER status = {0};
  sd_counter *counter = sd_counter_of(process, (sd_counter_key){.resource = SD_RESOURCE_RESIDENT});
  sd_proc_read(process->pid, "status", &status);
  int64_t bytes = status_bytes(&status, "RssAnon:") + status_bytes(&status, "VmSwap:");
  counter->amount = bytes ? (sd_amount){{[SD_BYTES] = bytes}} : sd_series_latest(counter->series);
}

static const char *why_memory_is_unseen(const sd_census *census, const sd_member *process) {
  if (!census->shared)
    return "it was not started under the shim\n  Start it with: shakedown leak -- COMMAND";
  if (process->slot >= 0 && sd_census_flags(census, process) & SD_OWNER_SANITIZED)
    return "it runs under a sanitizer or Valgrind\n  Watch an ordinary build";
  if (process->slot >= 0)
    return "it has an allocator of its own\n  Watch a build that uses glibc's malloc";
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/exe", process->pid);
  if (sd_binary_inspect(path) == SD_BINARY_STATIC)
    return "it is linked statically\n  Watch a build that is linked dynamically";
  return "the shim did not load in it\n  Look for another user, a set-id program, a container, or "
         "a "
         "low limit on address space";
}

static void explain_blindness(const sd_census *census, sd_member *process) {
  bool counts_the_rest =
      process->slot >= 0 && !(sd_census_flags(census, process) & SD_OWNER_SANITIZED);
  sd_set_text(&process->lifetime->unseen, "only /proc was read, which leaves out %s, because %s",
              counts_the_rest ? "small or untouched heap blocks and mappings, and their stacks"
                              : "small or untouched heap blocks and mappings, unjoined threads, "
                                "temporary files, OpenCL objects and all stacks",
              why_memory_is_unseen(census, process));
}

static void explain_gaps(const sd_member *process, uint32_t flags) {
  if (flags & SD_OWNER_OVERFLOWED)
    sd_set_text(&process->lifetime->unseen,
                "it holds more mappings, threads or OpenCL objects than the shim can count");
  else if (process->has_opencl && !(flags & SD_OWNER_OPENCL_LAYER))
    sd_set_text(&process->lifetime->unseen,
                "its OpenCL objects were not counted, because its OpenCL loader took no layer\n"
                "  Use ocl-icd 2.3 or later, or Khronos's loader");
  else free(SD_MOVE(process->lifetime->unseen));
}

void sd_count_from_proc(sd_census *census, sd_member *process) {
  uint32_t flags = process->slot >= 0 ? sd_census_flags(census, process) : SD_OWNER_SANITIZED;
  bool sees_memory = !(flags & (SD_OWNER_SANITIZED | SD_OWNER_OTHER_ALLOCATOR));
  sd_counter_of(process, (sd_counter_key){.resource = SD_RESOURCE_TASK})->amount.of[SD_ITEMS] =
      process->stat.thread_count;
  count_maps(process, sees_memory);
  if (sees_memory) {
    explain_gaps(process, flags);
    return;
  }
  count_resident(process);
  if (!process->lifetime->unseen) explain_blindness(census, process);
}
