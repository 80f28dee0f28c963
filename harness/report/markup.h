// markup.h: writing XML and HTML so that nothing passed in can become markup.
#pragma once

#include "base/bytes.h"

// As sd_buffer_printf, but it escapes every %s, for content and for quoted attributes alike, and
// takes NULL as empty. The other conversions are %d, %zu, %.1f, %.3f and %%.
void sd_markup(sd_buffer *out, const char *format, ...) SD_PRINTF(2, 3);
