#include "leak/census/hold.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "leak/census/internal.h"

void sd_hold_on_pipe(sd_census *census, int fd) {
  struct stat status;
  if (!census->shared || fstat(fd, &status) != 0) return;
  uint64_t *inodes = census->shared->hold.pipe_inodes;
  inodes[inodes[0] != 0] = status.st_ino;
  // Marks are coming, and until they do an import is start-up however long it takes.
  census->shared->import_epochs = UINT32_MAX;
}

void sd_hold_begin_read(sd_census *census) {
  if (census->shared) census->shared->hold.reading = 1;
}

void sd_hold_end_read(sd_census *census) {
  if (!census->shared) return;
  census->shared->hold.reading = 0;
  census->shared->hold.reads++;
  syscall(SYS_futex, &census->shared->hold.reads, FUTEX_WAKE, INT_MAX);
}

void sd_hold_after(sd_census *census, uint64_t lines, sd_deadline when) {
  if (!census->shared) return;
  census->shared->hold.from_line = census->shared->hold.lines + lines;
  census->shared->hold.from_ns = when.ns;
}

uint64_t sd_hold_lines_printed(const sd_census *census) {
  return census->shared ? census->shared->hold.lines : 0;
}

double sd_hold_seconds_waited(const sd_census *census) {
  return census->shared ? (double)census->shared->hold.held_ns / 1e9 : 0;
}

void sd_census_tend(sd_census *census) { sd_census_read_file_log(census); }

void sd_census_end_marks(sd_census *census, uint64_t trials) {
  census->history.by_marks = true;
  census->history.trials = trials;
}
