// finding.h: one finding as a card that folds.
#pragma once

#include "report/wording.h"

// The style sheet's class for a tone.

void sd_html_finding(const sd_finding *finding, bool open, sd_buffer *out);
