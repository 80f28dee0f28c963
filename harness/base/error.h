// error.h: a function returns a status and describes it in the caller's sd_error.
// The error is a fixed buffer, so failing never allocates. `err` is never NULL.
#pragma once

#include "base/scope.h"

typedef enum sd_status {
  SD_OK = 0,
  SD_NEED_MORE,   // a decoder needs more bytes; the error is not filled in
  SD_INVALID,     // bad usage, argument or input
  SD_NOT_FOUND,   // no such name, file or process
  SD_ABSENT,      // a device or tool is not on this machine
  SD_DENIED,      // no permission
  SD_LIMIT,       // over a stated limit
  SD_NO_MEMORY,   // an allocation failed
  SD_TIMEOUT,     // the deadline passed
  SD_CLOSED,      // the peer went away
  SD_PROTOCOL,    // the peer broke the protocol
  SD_INTERRUPTED, // a signal asked us to stop
  SD_DEVICE,      // a device is in its error state
  SD_FAILED,      // a called function, kernel, job or peer reported failure
  SD_SYSTEM,      // any other failed system call
} sd_status;

typedef struct sd_error {
  sd_status status;
  int os_error; // errno, or 0
  char message[1024];
} sd_error;

const char *sd_status_name(sd_status status);

// The message names the cause; a remedy for the user goes after "\n  ".
#define sd_fail(err, status, ...) (sd_error_set(err, status, __VA_ARGS__), (status))
void sd_error_set(sd_error *err, sd_status status, const char *format, ...) SD_PRINTF(3, 4);

// Appends ": " and the text of errno, from which it also picks the status.
#define sd_fail_errno(err, ...) (sd_error_set_errno(err, __VA_ARGS__), sd_error_status(err))
void sd_error_set_errno(sd_error *err, const char *format, ...) SD_PRINTF(2, 3);

// Puts context in front of the message, and keeps the status.
#define sd_wrap(err, ...) (sd_error_prefix(err, __VA_ARGS__), sd_error_status(err))
void sd_error_prefix(sd_error *err, const char *format, ...) SD_PRINTF(2, 3);

// Never SD_OK. Inline, as the three above are macros, so that analysers see a failure as one.
static inline sd_status sd_error_status(const sd_error *err) {
  return err->status == SD_OK ? SD_FAILED : err->status;
}

#define SD_TRY(call)                                                                               \
  do {                                                                                             \
    sd_status sd_tried = (call);                                                                   \
    if (sd_tried != SD_OK) return sd_tried;                                                        \
  } while (0)
