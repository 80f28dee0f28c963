// finds.h: confirmed finds on disk. Each is a folder, named by its fingerprint, that holds
// TARGET.input, original (before minimising), output.txt and find.json, which is written last.
#pragma once

#include "fuzz/triage/explain.h"

enum { SD_FIND_FORMAT = 1 };

typedef SD_LIST(sd_finding *) sd_finds;
void sd_finds_free(sd_finds *finds);
#define SD_AUTO_FINDS SD_CLEANUP(sd_finds_free) sd_finds

// The caller frees the path.
char *sd_find_input_path(const char *finds_folder, const sd_finding *finding, const char *target);

// Writes the folder of the finding's "input", or brings it up to date.
SD_MUST_USE sd_status sd_find_save(const sd_finding *finding, sd_bytes input, sd_bytes original,
                                   sd_bytes output, sd_error *err);

// Moves a find from the shard's finds to its fixed ones. The caller frees *to, its new folder.
SD_MUST_USE sd_status sd_find_retire(const char *shard_path, const sd_finding *finding, char **to,
                                     sd_error *err);

// Reads one find's folder, wherever it has been moved to. The caller owns *out.
SD_MUST_USE sd_status sd_find_load(const char *folder, sd_finding **out, sd_error *err);
// Appends every find. One that cannot be read is described in `problems`.
void sd_finds_load(const char *finds_folder, sd_finds *out, sd_strings *problems);
