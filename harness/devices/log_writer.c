#include "devices/log_writer.h"

#include <string.h>

sd_launch_log launch_log;
static __attribute__((used)) volatile sd_log_anchor anchor = {SD_LOG_MAGIC, &launch_log};
static _Atomic uint64_t all_finished_to; // a launch's number

enum { EVENTS = 1024 };
static struct {
  _Atomic uintptr_t event;
  log_span span;
} events[EVENTS];

log_span log_launch(uintptr_t function, sd_log_queue queue, const uint32_t sizes[6]) {
  uint64_t number = ++launch_log.activity.launched;
  sd_logged_launch *record = &launch_log.launches[number % SD_LOG_LAUNCHES];
  record->function = function;
  record->queue = queue;
  memcpy(record->grid, sizes, sizeof record->grid);
  memcpy(record->block, sizes + 3, sizeof record->block);
  LOG_WRITE(record->number, number);
  return (log_span){queue, number - 1, number};
}

static bool covers(const sd_log_queue *awaited, const sd_log_queue *queue) {
  if (awaited->stream > SD_CUDA_THREAD_STREAM) return awaited->stream == queue->stream;
  return awaited->context == queue->context &&
         (!awaited->stream || (awaited->stream == queue->stream && awaited->tid == queue->tid));
}

void log_strike_out(log_span span) {
  uint64_t finished_to = LOG_READ(all_finished_to);
  bool all_finished = span.after <= finished_to;
  uint64_t after = all_finished ? finished_to : span.after;
  if (span.last > after + SD_LOG_LAUNCHES) after = span.last - SD_LOG_LAUNCHES;
  for (uint64_t number = after + 1; number <= span.last; number++) {
    sd_logged_launch *launch = &launch_log.launches[number % SD_LOG_LAUNCHES];
    if (launch->number == number && covers(&span.queue, &launch->queue))
      LOG_WRITE(launch->number, 0);
    all_finished &= !LOG_READ(launch->number);
    if (all_finished) LOG_WRITE(all_finished_to, number);
  }
}

void log_forget_launches(void) {
  for (uint64_t i = 0; i <= launch_log.activity.launched && i < SD_LOG_LAUNCHES; i++)
    launch_log.launches[i].number = 0;
  all_finished_to = launch_log.activity.launched;
}

static size_t event_place(uintptr_t event) { return sd_log_name_place(event, 0) % EVENTS; }

void log_keep_event(uintptr_t event, log_span span) {
  events[event_place(event)].span = span;
  LOG_WRITE(events[event_place(event)].event, event);
}

log_span log_before_event(uintptr_t event) {
  bool is_known = events[event_place(event)].event == event;
  return is_known ? events[event_place(event)].span : (log_span){{0}};
}

// With no place free, it takes that of an older name.
void log_keep_name(uintptr_t function, uintptr_t module, const char *name) {
  uint32_t place = sd_log_name_place(function, 0);
  for (uint32_t probe = SD_LOG_NAME_PROBES; probe-- > 0;) {
    uint32_t other = sd_log_name_place(function, probe);
    uint64_t known = launch_log.named[other].function;
    if (!known || known == function) place = other;
    if (known == function) break;
  }
  launch_log.named[place].function = function;
  launch_log.named[place].module = module;
  size_t size = strnlen(name, SD_LOG_NAME_SIZE - 1);
  memmove(launch_log.names[place], name, size);
  launch_log.names[place][size] = '\0';
}

void log_forget_names(uintptr_t module) {
  for (size_t place = 0; place < SD_LOG_NAMES; place++)
    if (launch_log.named[place].module == module) launch_log.named[place].function = 0;
}
