// file.h: whole files, folders and paths. A path comes back in a buffer of PATH_MAX bytes.
#pragma once

#include <limits.h>

#include "base/bytes.h"

// Formats a path. SD_LIMIT if it does not fit.
SD_MUST_USE sd_status sd_path(char out[PATH_MAX], sd_error *err, const char *format, ...)
    SD_PRINTF(3, 4);
// What follows the last slash.
const char *sd_base_name(const char *path);

// Appends the file to `out`. SD_LIMIT if it is larger than `size_max`.
SD_MUST_USE sd_status sd_read_file(const char *path, size_t size_max, sd_buffer *out,
                                   sd_error *err);
// A reader sees the old file or the whole new one. A device, pipe or link is written through.
SD_MUST_USE sd_status sd_write_file(const char *path, sd_bytes contents, sd_error *err);
// Fails now if sd_write_file would later, and changes nothing.
SD_MUST_USE sd_status sd_check_writable(const char *path, sd_error *err);

// $TMPDIR, or /tmp.
const char *sd_temp_root(void);
// Makes a private folder under sd_temp_root() whose name starts with `prefix`.
SD_MUST_USE sd_status sd_make_temp_dir(const char *prefix, char out[PATH_MAX], sd_error *err);
// As mkdir -p.
SD_MUST_USE sd_status sd_make_dirs(const char *path, sd_error *err);
// Removes as much as it can, follows no link, and says whether nothing is left.
bool sd_remove_tree(const char *path);

// A "PATH=..." for a compiler, which needs one to find its linker. NULL if this process has its
// own.
const char *sd_missing_path_setting(void);
// Finds an executable as a shell would. SD_ABSENT if there is none.
SD_MUST_USE sd_status sd_find_program(const char *name, char out[PATH_MAX], sd_error *err);
