// machine.h: the sizes of things on this processor.
#pragma once

enum {
  SD_PAGE_SIZE = 4096,
  SD_CACHE_LINE = 64,
  SD_ADDRESS_BITS = 47,     // of a program's pointers
  SD_MALLOC_ALIGNMENT = 16, // of glibc's blocks, and of Python's
};
