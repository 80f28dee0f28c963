// minimise.h: making a failing input small without changing how it fails. The engines' own
// minimisers accept any crash, so they drift from one cause to another, and cannot shrink a hang.
#pragma once

#include "base/bytes.h"
#include "base/deadline.h"

typedef bool (*sd_still_fails)(void *context, sd_bytes candidate);

// Removes ever smaller runs of bytes, until no single byte can go or the deadline passes.
void sd_minimise(sd_buffer *input, sd_still_fails still_fails, void *context, sd_deadline deadline);
