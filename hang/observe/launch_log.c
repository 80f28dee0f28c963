// Reads the logs of launches in a process: whether it gets on, and what has not finished.
#include <inttypes.h>

#include "hang/observe/sampler.h"
#include "process/symbols.h"

enum { DATA_WORDS_MAX = 1 << 13, LAUNCHES_KEPT = 16 };

static uint64_t find_log(const sd_hang_process *process, sd_shared_range data) {
  size_t count = (data.end - data.start) / sizeof(uint64_t);
  if (!count || count > DATA_WORDS_MAX) return 0;
  SD_AUTO_FREE uint64_t *words = sd_alloc(count, sizeof *words);
  if (!sd_peek(sd_live_tid(process), data.start, words, count * sizeof *words)) return 0;
  for (size_t i = 0; i + 1 < count; i++)
    if (words[i] == SD_LOG_MAGIC) return words[i + 1];
  return 0;
}

static char *name_of(const sd_launch_log *log, const sd_logged_launch *launch) {
  if (!launch->function) return sd_copy_text("a graph");
  const char *name = sd_log_name_of(log, launch->function);
  if (!name) return sd_format("the kernel at 0x%" PRIx64, launch->function);
  SD_AUTO_FREE char *ended = sd_format("%.*s", SD_LOG_NAME_SIZE, name);
  return sd_demangle(ended);
}

static void add_launch(sd_hang_process *process, const sd_launch_log *log,
                       const sd_logged_launch *launch) {
  sd_launch seen = {name_of(log, launch), .count = 1};
  const uint32_t *grid = launch->grid, *block = launch->block;
  if (*grid) snprintf(seen.grid, sizeof seen.grid, "%ux%ux%u", grid[0], grid[1], grid[2]);
  if (*block) snprintf(seen.block, sizeof seen.block, "%ux%ux%u", block[0], block[1], block[2]);
  if (launch->queue.stream > SD_CUDA_THREAD_STREAM) seen.stream = launch->queue.stream;
  process->unfinished++;
  SD_EACH(known, &process->launches) {
    if (strcmp(known->name, seen.name) != 0 || strcmp(known->grid, seen.grid) != 0 ||
        strcmp(known->block, seen.block) != 0 || known->stream != seen.stream)
      continue;
    known->count++;
    free(seen.name);
    return;
  }
  // The latest takes the last place, since a program may not have looked at its earlier work.
  if (process->launches.count == LAUNCHES_KEPT)
    free(process->launches.items[--process->launches.count].name);
  *SD_PUSH(&process->launches) = seen;
}

static void read_launches(sd_hang_process *process, uint64_t address) {
  SD_AUTO_FREE sd_launch_log *log = sd_alloc(1, sizeof *log);
  if (!sd_peek(sd_live_tid(process), address, log, sizeof *log)) return;
  for (uint64_t age = SD_LOG_LAUNCHES; age-- > 0;) {
    uint64_t number = log->activity.launched - age;
    const sd_logged_launch *launch = &log->launches[number % SD_LOG_LAUNCHES];
    if (number && launch->number == number) add_launch(process, log, launch);
  }
}

void sd_read_launch_logs(const sd_observer *observer, sd_hang_process *process) {
  sd_process_sampler *sampler = process->sampler;
  uint64_t address = process->uses_cuda ? find_log(process, sampler->cuda_data) : 0;
  sd_log_activity now = {0};
  const sd_log_activity *before = &sampler->cuda_activity;
  process->logs_launches = address && sd_peek(sd_live_tid(process), address, &now, sizeof now);
  SD_EACH(thread, &process->threads) {
    size_t place = (size_t)thread->tid % SD_LOG_THREADS;
    if (now.progress[place] != before->progress[place])
      thread->sampler->cuda_progress_at_s = observer->snapshot.watched_s;
  }
  if (now.refusals != before->refusals) sampler->cuda_refusal_at_s = observer->snapshot.watched_s;
  memcpy(&sampler->cuda_activity, &now, sizeof now);
  process->awaits_callback = now.callbacks > 0;
  sd_launches_clear(process);
  process->logs_opencl = sampler->opencl_data.end != 0;
  if (!sd_is_thorough(observer)) return;
  if (process->logs_launches) read_launches(process, address);
  if (process->logs_opencl) read_launches(process, find_log(process, sampler->opencl_data));
}
