#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *sd_status_name(sd_status status) {
  static const char *const names[] = {
      [SD_OK] = "ok",
      [SD_NEED_MORE] = "need-more",
      [SD_INVALID] = "invalid",
      [SD_NOT_FOUND] = "not-found",
      [SD_ABSENT] = "absent",
      [SD_DENIED] = "denied",
      [SD_LIMIT] = "limit",
      [SD_NO_MEMORY] = "no-memory",
      [SD_TIMEOUT] = "timeout",
      [SD_CLOSED] = "closed",
      [SD_PROTOCOL] = "protocol",
      [SD_INTERRUPTED] = "interrupted",
      [SD_DEVICE] = "device",
      [SD_FAILED] = "failed",
      [SD_SYSTEM] = "system",
  };
  return (size_t)status < SD_COUNT(names) ? names[status] : "unknown";
}

static sd_status status_of_errno(int code) {
  switch (code) {
  case ENOENT:
  case ESRCH: return SD_NOT_FOUND;
  case EACCES:
  case EPERM: return SD_DENIED;
  case ENOMEM: return SD_NO_MEMORY;
  case ETIMEDOUT: return SD_TIMEOUT;
  case EPIPE:
  case ECONNRESET: return SD_CLOSED;
  default: return SD_SYSTEM;
  }
}

// Formats apart from the message, since the arguments may point into it.
SD_PRINTF(3, 0)
static void set_message(sd_error *err, const char *suffix, const char *format, va_list arguments) {
  char text[sizeof err->message];
  vsnprintf(text, sizeof text, format, arguments);
  size_t used = strlen(text);
  if (*suffix) snprintf(text + used, sizeof text - used, ": %s", suffix);
  memcpy(err->message, text, strlen(text) + 1);
}

void sd_error_set(sd_error *err, sd_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_message(err, "", format, arguments);
  va_end(arguments);
  err->status = status;
  err->os_error = 0;
}

void sd_error_set_errno(sd_error *err, const char *format, ...) {
  int code = errno;
  const char *cause = strerrordesc_np(code);
  va_list arguments;
  va_start(arguments, format);
  set_message(err, cause ? cause : "unknown error", format, arguments);
  va_end(arguments);
  err->status = status_of_errno(code);
  err->os_error = code;
}

void sd_error_prefix(sd_error *err, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  set_message(err, err->message, format, arguments);
  va_end(arguments);
}
