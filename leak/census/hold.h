// hold.h: for whoever reads the marks. When a sample is wanted, the shim flushes each line and
// keeps the thread that printed it waiting until that line has been read and dealt with. Without
// the shim these do nothing.
#pragma once

#include "leak/census.h"

// Names a pipe that is read. At most two.
void sd_hold_on_pipe(sd_census *census, int fd);
// Put each read, and the sample that it leads to, between these.
void sd_hold_begin_read(sd_census *census);
void sd_hold_end_read(sd_census *census);
// Wants a sample once `lines` more have been printed, or at `when`.
void sd_hold_after(sd_census *census, uint64_t lines, sd_deadline when);
uint64_t sd_hold_lines_printed(const sd_census *census);
double sd_hold_seconds_waited(const sd_census *census);

// Keeps up with the shim between samples. Call it several times a second.
void sd_census_tend(sd_census *census);
// Says how many trials there were in all, sampled or not.
void sd_census_end_marks(sd_census *census, uint64_t trials);
