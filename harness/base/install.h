// install.h: the parts of this installation, found relative to the running program.
#pragma once

#include "base/file.h"

// The absolute path of a part such as "bin/shakedown" or "libexec/shakedown/NAME".
// SD_ABSENT if it is not there.
SD_MUST_USE sd_status sd_install_path(const char *part, char out[PATH_MAX], sd_error *err);
