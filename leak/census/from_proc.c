// What /proc tells of a process's threads and memory.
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
  process->has_cuda |= !!strstr(maps, "/" SD_CUDA_DRIVER);
  process->lifetime->runs_python |= strstr(maps, "/bin/python3") || strstr(maps, "/libpython3");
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

void sd_count_from_proc(sd_census *census, sd_member *process) {
  bool sees_memory = sd_shim_sees_memory(census, process);
  sd_counter_of(process, (sd_counter_key){.resource = SD_RESOURCE_TASK})->amount.of[SD_ITEMS] =
      process->stat.thread_count;
  count_maps(process, sees_memory);
  count_resident(process);
  sd_explain_gaps(census, process);
}
