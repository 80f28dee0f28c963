#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/spawn.h"
#include "disturb/internal.h"
#include "process/name.h"
#include "process/preload.h"
#include "process/proc.h"

void sd_disturbance_free(sd_disturbance *disturbance) {
  if (!disturbance) return;
  if (disturbance->memory) munmap(disturbance->memory, sizeof *disturbance->memory);
  sd_close(&disturbance->memory_fd);
  sd_close(&disturbance->library_fd);
  free(disturbance);
}

static sd_status make_memory(sd_disturbance *self, sd_error *err) {
  self->memory_fd = memfd_create("shakedown-disturb", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (self->memory_fd < 0 || ftruncate(self->memory_fd, sizeof *self->memory) != 0 ||
      fcntl(self->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return sd_fail_errno(err, "cannot make the memory that holds the plan");
  void *memory =
      mmap(NULL, sizeof *self->memory, PROT_READ | PROT_WRITE, MAP_SHARED, self->memory_fd, 0);
  if (memory == MAP_FAILED) return sd_fail_errno(err, "cannot map the memory that holds the plan");
  self->memory = memory;
  return SD_OK;
}

static sd_status add_settings(sd_disturbance *self, sd_strings *environment, sd_error *err) {
  char library[PATH_MAX];
  SD_TRY(sd_loadable_path("libshakedown-disturb.so", library, &self->library_fd, err));
  sd_put_first(environment, "LD_PRELOAD", library);
  sd_put_first(environment, "ASAN_OPTIONS", SD_DISTURB_ASAN_OPTION);
  sd_strings_add(environment, SD_DISTURB_VARIABLE "=/proc/%d/fd/%d", getpid(), self->memory_fd);
  return SD_OK;
}

sd_status sd_disturbance_open(const sd_disturb_plan *plan, sd_disturbance_options options,
                              sd_strings *environment, sd_disturbance **out, sd_error *err) {
  SD_AUTO(sd_disturbance) *self = sd_alloc(1, sizeof *self);
  *self = (sd_disturbance){*plan, -1, -1};
  SD_TRY(make_memory(self, err));
  SD_TRY(add_settings(self, environment, err));
  sd_disturb_memory *memory = self->memory;
  struct stat output = {0};
  if (options.output_fd) fstat(options.output_fd, &output);
  memory->magic = SD_DISTURB_MAGIC;
  memory->records = options.records;
  memory->output_device = output.st_dev;
  memory->output_inode = output.st_ino;
  memory->schedule.on = plan->has_schedule;
  memory->schedule.seed = plan->seed;
  memory->schedule.start_ns = sd_now_ns();
  memory->step_count = (uint32_t)plan->step_count;
  for (size_t i = 0; i < plan->step_count; i++) memory->steps[i].planned = plan->steps[i];
  *out = SD_MOVE(self);
  return SD_OK;
}

bool sd_disturbance_was_loaded(const sd_disturbance *disturbance) {
  return disturbance->memory->process_count > 0;
}

bool sd_disturbance_is_holding(const sd_disturbance *disturbance) {
  const sd_shared_schedule *schedule = &disturbance->memory->schedule;
  for (size_t i = 0; i < schedule->threads_used && i < SD_DISTURB_THREADS; i++) {
    const sd_shared_thread *thread = &schedule->threads[i];
    sd_proc_stat stat;
    // One that was stopped or killed while it waited keeps its mark.
    if (thread->held && sd_proc_read_stat(thread->tid, &stat) && strchr("RS", stat.state))
      return true;
  }
  return false;
}

char *sd_shared_process_name(const sd_shared_process *process) {
  SD_AUTO_STRINGS words = {0};
  const char *end = process->command + sizeof process->command;
  for (const char *at = process->command; at < end && *at;
       at += strnlen(at, (size_t)(end - at)) + 1)
    sd_strings_add(&words, "%.*s", (int)(end - at), at);
  return sd_name_process(&words, words.count ? sd_base_name(words.items[0]) : "?");
}

static uint32_t process_end(const sd_disturb_memory *memory) {
  uint32_t count = memory->process_count;
  return count < SD_DISTURB_PROCESSES ? count + 1 : SD_DISTURB_PROCESSES;
}

// Item N is the pattern for process N, or is empty. A parent comes before its children.
static void make_patterns(const sd_disturb_memory *memory, sd_strings *patterns) {
  SD_AUTO_STRINGS names = {0};
  uint32_t end = process_end(memory);
  for (uint32_t i = 0; i < end; i++) {
    SD_AUTO_FREE char *name = sd_shared_process_name(&memory->processes[i]);
    sd_strings_add(&names, "%s", name);
  }
  for (uint32_t i = 0; i < end; i++) {
    uint32_t parent = memory->processes[i].parent;
    SD_AUTO_FREE char *place = SD_SHARED_TEXT(memory->processes[i].place);
    const char *ordinal = strrchr(place, '.');
    for (uint32_t other = 1; ordinal && other < end; other++)
      if (other != i && memory->processes[other].parent == parent &&
          strcmp(names.items[other], names.items[i]) == 0)
        ordinal = ".*";
    if (ordinal && parent < i) sd_strings_add(patterns, "%s%s", patterns->items[parent], ordinal);
    else sd_strings_add(patterns, "%s", place);
  }
}

static sd_met_point *find_or_add(sd_met_points *points, const sd_call_point *point) {
  SD_EACH(known, points) {
    if (known->point.stack == point->stack && strcmp(known->point.process, point->process) == 0)
      return known;
  }
  sd_met_point *added = SD_PUSH(points);
  added->point = *point;
  return added;
}

bool sd_disturbance_points(const sd_disturbance *disturbance, sd_met_points *out) {
  const sd_disturb_memory *memory = disturbance->memory;
  SD_AUTO_STRINGS patterns = {0};
  make_patterns(memory, &patterns);
  for (uint32_t i = 1; i <= memory->point_count && i < SD_DISTURB_POINTS; i++) {
    const sd_shared_point *met = &memory->points[i];
    uint32_t process = met->process;
    if (process >= patterns.count || !*patterns.items[process]) continue;
    sd_call_point point = {.stack = met->stack};
    snprintf(point.process, sizeof point.process, "%s", patterns.items[process]);
    memcpy(point.call, met->call, sizeof point.call - 1);
    sd_met_point *sum = find_or_add(out, &point);
    for (sd_step_action action = 0; action < SD_ACTION_COUNT; action++)
      sum->counts[action] += met->counts[action];
  }
  return memory->point_count < SD_DISTURB_POINTS && memory->process_count < SD_DISTURB_PROCESSES;
}

void sd_disturbance_crashes(const sd_disturbance *disturbance, sd_strings *out) {
  for (uint32_t i = 1; i < process_end(disturbance->memory); i++) {
    const sd_shared_process *process = &disturbance->memory->processes[i];
    int number = process->crash_signal;
    if (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE) continue;
    SD_AUTO_FREE char *name = sd_shared_process_name(process);
    sd_strings_add(out, "%s %s", name, sd_describe_exit(number).text);
  }
}

size_t sd_disturbance_steps_taken(const sd_disturbance *disturbance) {
  size_t count = 0;
  while (count < disturbance->plan.step_count && disturbance->memory->steps[count].taken) count++;
  return count;
}
