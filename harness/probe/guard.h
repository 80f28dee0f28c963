// guard.h: a check can take a device out, so the probe stays on this machine unless told otherwise.
#pragma once

#include "base/net.h"

// True for 127.0.0.0/8 and ::1 in their usual spelling, and for "localhost". It goes by the text
// alone: looking a name up would already reach out, and may answer differently the next time.
bool sd_host_is_plainly_loopback(const char *host);

// SD_INVALID unless the address is such a one, or `allow_remote` is set.
SD_MUST_USE sd_status sd_guard_address(const sd_address *address, bool allow_remote, sd_error *err);
