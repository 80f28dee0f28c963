// files.h: folders of inputs. Engines add and remove files at any moment, so one that has gone
// since it was listed is never an error.
#pragma once

#include "base/file.h"
#include "base/memory.h"

enum { SD_FUZZ_INPUT_BYTES_MAX = 64 << 20 };

// These append paths in order of name, leave out hidden entries, and accept a missing folder.
void sd_list_folders(const char *folder, sd_strings *out);
void sd_list_files(const char *folder, sd_strings *out);
// The files at any depth, other than those named "dictionary".
void sd_list_inputs(const char *folder, sd_strings *out);

// Stores the input under a name made from its contents, unless it is there.
SD_MUST_USE sd_status sd_corpus_add(const char *corpus, sd_bytes input, sd_error *err);
SD_MUST_USE sd_status sd_corpus_add_file(const char *corpus, const char *path, sd_error *err);
// Gives `to` each file of `from` whose name it lacks: as a hard link, or failing that as a copy.
SD_MUST_USE sd_status sd_corpus_mirror(const char *from, const char *to, sd_error *err);
// Removes every file that holds exactly `input`, and says whether there was one.
bool sd_corpus_remove(const char *corpus, sd_bytes input);

// What the files below a folder take up on the disk.
int64_t sd_disk_usage_bytes(const char *folder);
