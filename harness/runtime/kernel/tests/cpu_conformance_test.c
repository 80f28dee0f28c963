#include "runtime/kernel/tests/conformance.h"

const DLDevice device_under_test = {kDLCPU, 0};

sd_bytes conformance_kernels(void) { return cpu_kernels(SD_SOURCE_DIR); }

__attribute__((constructor)) static void add_suite(void) { conformance_add_tests(); }
