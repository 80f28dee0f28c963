// subject.h: what can be fuzzed, which is an installed target or a program of the user's own, and
// the conditions that it runs under.
#pragma once

#include "base/file.h"
#include "base/memory.h"

typedef enum sd_engine_id { SD_LIBFUZZER, SD_AFL, SD_ENGINE_COUNT } sd_engine_id;

// Owns its strings.
typedef struct sd_subject {
  char *name;
  char *programs[SD_ENGINE_COUNT]; // absolute; NULL for an engine that it is not run under
  char *summary;                   // NULL for a program of the user's own
  char *corpora;                   // the folder of its installed inputs, or NULL
  char *dictionary;                // or NULL
  size_t input_bytes_max;          // 0 leaves it to the engine
  bool is_installed, is_sequence, uses_device;
  bool reads_standard_input; // an AFL++ program with a main of its own
  bool is_script; // for libFuzzer, as Atheris's are: slow to start, and reports on standard output
} sd_subject;

typedef SD_LIST(sd_subject) sd_subjects;
void sd_subjects_free(sd_subjects *subjects);
#define SD_AUTO_SUBJECTS SD_CLEANUP(sd_subjects_free) sd_subjects

// Appends the subjects that `words` name: an installed target, or with a slash a program. No words
// mean every installed target. `engine` is a name, "both", or NULL for whatever is there.
SD_MUST_USE sd_status sd_subjects_choose(const char *const *words, const char *engine,
                                         sd_subjects *out, sd_error *err);

// The first engine that it has a program for.
sd_engine_id sd_subject_engine(const sd_subject *subject);

// Its strings are borrowed, and NULL means none.
typedef struct sd_conditions {
  const char *defect;
  const char *device;
  double input_timeout_s;
  int64_t memory_mb_max; // for each process
} sd_conditions;

#define SD_USUAL_MEMORY_MB 2048
// A device's first use loads its driver and compiles kernels.
static inline double sd_usual_input_timeout_s(const char *device) { return device ? 60 : 5; }

// Refuses a defect that does not exist or cannot apply to these subjects.
SD_MUST_USE sd_status sd_conditions_check(const sd_conditions *conditions,
                                          const sd_subjects *subjects, sd_error *err);
