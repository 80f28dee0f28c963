#include "runtime/rpc/machine.h"

#include <stdarg.h>
#include <time.h>

#include "base/text.h"

mrt_slot mrt_watch(mrt_watches *watches, int fd, short events) {
  struct pollfd entry = {.fd = fd, .events = events};
  sd_buffer_append(&watches->entries, &entry, sizeof entry);
  if (!watches->entries.failed) return watches->entries.size / sizeof entry;
  watches->wake = MRT_NO_WAIT; // out of memory: go round again
  return 0;
}

mrt_slot mrt_watch_connection(mrt_watches *watches, const mrt_connection *connection) {
  bool sending = mrt_connection_has_output(connection);
  return mrt_watch(watches, connection->fd, sending ? POLLOUT | POLLRDHUP : POLLIN | POLLRDHUP);
}

void mrt_watch_time(mrt_watches *watches, sd_deadline wake) {
  watches->wake = sd_deadline_min(watches->wake, wake);
}

int mrt_events(const mrt_watches *watches, mrt_slot slot) {
  return slot ? ((const struct pollfd *)watches->entries.data)[slot - 1].revents : 0;
}

struct pollfd *mrt_machine_watch(mrt_machine *machine, mrt_watches *watches, size_t *count) {
  sd_buffer_clear(&watches->entries);
  watches->wake = SD_NO_DEADLINE;
  machine->watch(machine, watches);
  *count = watches->entries.size / sizeof(struct pollfd);
  return (struct pollfd *)watches->entries.data;
}

void mrt_machine_close(mrt_machine *machine) {
  if (machine) machine->destroy(machine);
}

void mrt_write_log(FILE *log, const char *format, ...) {
  char text[1400], stamp[32] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  struct tm local;
  if (localtime_r(&(time_t){time(NULL)}, &local)) strftime(stamp, sizeof stamp, "%F %T", &local);
  SD_AUTO_BUFFER line = {0};
  sd_append_printable(&line, (sd_bytes){(const uint8_t *)text, strcspn(text, "\n")}, false);
  fprintf(log, "%s %s\n", stamp, sd_buffer_text(&line));
}
