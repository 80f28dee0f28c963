// ci_log.h: keeping text from acting as a command to the CI service whose log it goes to.
#pragma once

#include "base/bytes.h"

// Each is a format that writes one character so that its reader, but no CI service, sees it.
#define SD_ESCAPE_TEXT "\\x%02x"
#define SD_ESCAPE_JSON "\\u%04x"
#define SD_ESCAPE_XML "&#%d;"
#define SD_ESCAPE_SHELL "''%c" // for a line that sd_append_command wrote

// Appends `text`, which starts a line, with one character of each command escaped: GitHub's :: and
// ##[, Azure's ##vso[, ##teamcity[ and GitLab's section markers. Call it last, after any wrapping.
void sd_append_log_safe(sd_buffer *out, sd_bytes text, const char *escape);

// Writes log-safe text, and waits for a slow reader. Other people's text must be printable already.
SD_MUST_USE sd_status sd_write_log(int fd, const char *text, sd_error *err);
// The same on standard error, for progress, whose loss must not stop the work.
void sd_log(const char *text);
