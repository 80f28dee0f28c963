// binary.h: the kinds of executable that a checker cannot see into.
#pragma once

typedef enum sd_binary_kind {
  SD_BINARY_ORDINARY, // scripts and unreadable files too
  SD_BINARY_STATIC,
  SD_BINARY_SANITIZED, // by a sanitizer with an allocator of its own: any but UBSan
} sd_binary_kind;

sd_binary_kind sd_binary_inspect(const char *path);
