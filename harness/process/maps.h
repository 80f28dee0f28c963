// maps.h: another process's address space.
#pragma once

#include "process/proc.h"

typedef struct sd_mapping {
  uint64_t start, end, offset;
  uint64_t object; // as sd_file_object gives; 0 if anonymous
  uint64_t inode;
  bool readable, writable, executable, shared, deleted;
  char path[256]; // cut to fit
} sd_mapping;

// Reads the next well-formed line of /proc/PID/maps and moves *text past it. False at the end.
bool sd_parse_mapping(const char **text, sd_mapping *out);

// Reads its memory, without stopping it. False unless all of it could be read.
bool sd_peek(pid_t tid, uint64_t address, void *out, size_t size);
