// probe_kernel.h: what the probe asks of the kernel that it uploads.
#pragma once

// It takes two uint32 tensors of one dimension and an action. An action above 0 sleeps for that
// many milliseconds.
enum { SD_KERNEL_ADD_ONE = 0, SD_KERNEL_FAIL = -1, SD_KERNEL_CRASH = -2 };

#define SD_KERNEL_CURRENT_NAME "probe"
#define SD_KERNEL_LEGACY_NAME "probe_legacy"
