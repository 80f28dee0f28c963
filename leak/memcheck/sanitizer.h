// sanitizer.h: turns what ASan, LSan, UBSan, TSan, MSan and libFuzzer print into findings.
// Reports may be cut short and mixed with other output. Memory is bounded, and nothing blocks.
#pragma once

#include "report/report.h"

// Adds a finding for each cause in `text` that the report does not have yet, and returns the number
// of sanitizer reports in it. The kinds are memory-error, lost-memory, data-race and crash, and
// timeout for libFuzzer's. The detail "error" is finer: "use-after-free", "double-free" and so on.
// A sanitizer's own failure goes to the report's `unseen`.
size_t sd_sanitizer_read(sd_bytes text, sd_report *report);

// The same for a stream that arrives in pieces. It borrows the report until it is finished.
typedef struct sd_sanitizer_reader sd_sanitizer_reader;
sd_sanitizer_reader *sd_sanitizer_reader_new(sd_report *report);
void sd_sanitizer_reader_feed(sd_sanitizer_reader *reader, sd_bytes text);
// Frees the reader.
size_t sd_sanitizer_reader_finish(sd_sanitizer_reader *reader);
