// heap.h: finding the input that loses memory. libFuzzer does this itself and AFL++ does not, so
// these do nothing except in the build for AFL++.
#pragma once

void sd_fuzz_heap_start(void);
// Allocations less frees, so far.
long sd_fuzz_heap_blocks(void);
// Slow. If a block is unreachable, LeakSanitizer reports it and the process aborts.
void sd_fuzz_heap_check(void);
