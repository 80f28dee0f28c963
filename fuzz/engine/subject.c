#include "fuzz/engine/subject.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/install.h"
#include "base/spawn.h"
#include "base/text.h"
#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "fuzz/support/protocol.h"
#include "runtime/defect.h"

static const double describe_patience_s = 60;

void sd_subjects_free(sd_subjects *subjects) {
  SD_EACH(subject, subjects) {
    free(subject->name);
    for (int engine = 0; engine < SD_ENGINE_COUNT; engine++) free(subject->programs[engine]);
    free(subject->summary);
    free(subject->corpora);
    free(subject->dictionary);
  }
  free(subjects->items);
  *subjects = (sd_subjects){0};
}

sd_engine_id sd_subject_engine(const sd_subject *subject) {
  return subject->programs[SD_LIBFUZZER] ? SD_LIBFUZZER : SD_AFL;
}

static sd_subject *subject_named(sd_subjects *subjects, const char *name) {
  SD_EACH(subject, subjects) {
    if (strcmp(subject->name, name) == 0) return subject;
  }
  sd_subject *subject = SD_PUSH(subjects);
  subject->name = sd_copy_text(name);
  return subject;
}

static char *if_readable(char *path) {
  if (access(path, R_OK) == 0) return path;
  free(path);
  return NULL;
}

static sd_status describe(sd_subject *subject, sd_error *err) {
  const char *program = subject->programs[sd_subject_engine(subject)];
  sd_spawn_options options = {
      .argv = (const char *[]){program, "/dev/null", NULL},
      .env = (const char *[]){SD_FUZZ_DESCRIBE_VARIABLE "=1", MRT_DEFECT_VARIABLE, NULL},
      .stdin_fd = SD_FD_NULL};
  SD_AUTO_BUFFER output = {0};
  int wait_status;
  SD_TRY(
      sd_run(&options, sd_deadline_in(describe_patience_s), 1 << 16, &output, &wait_status, err));
  char *next = strstr(sd_buffer_text(&output), SD_FUZZ_ABOUT_MARK);
  if (!next)
    return sd_fail(err, SD_FAILED, "%s %s as it started: %.400s", program,
                   sd_describe_exit(wait_status).text, sd_buffer_text(&output));
  subject->is_sequence = strtol(next + strlen(SD_FUZZ_ABOUT_MARK), &next, 10);
  subject->uses_device = strtol(next, &next, 10);
  subject->input_bytes_max = strtoul(next, &next, 10);
  next += *next == ' ';
  subject->summary = sd_format("%.*s", (int)strcspn(next, "\n"), next);

  char corpora[PATH_MAX];
  SD_TRY(sd_install_path("share/shakedown/fuzz", corpora, err));
  subject->corpora = sd_format("%s/%s", corpora, subject->name);
  subject->dictionary = if_readable(sd_format("%s/dictionary", subject->corpora));
  subject->is_installed = true;
  return SD_OK;
}

static bool is_wanted(sd_engine_id engine, const char *wanted) {
  return !wanted || strcmp(wanted, "both") == 0 || strcmp(wanted, sd_engines[engine]->name) == 0;
}

static sd_status list_installed(const char *wanted, sd_strings programs[SD_ENGINE_COUNT],
                                sd_error *err) {
  static const char remedy[] =
      "Install clang, libclang-rt-dev and afl++, and build shakedown again";
  for (sd_engine_id engine = 0; engine < SD_ENGINE_COUNT; engine++) {
    if (!is_wanted(engine, wanted)) continue;
    SD_AUTO_FREE char *part = sd_format("libexec/shakedown/fuzz/%s", sd_engines[engine]->name);
    char folder[PATH_MAX];
    if (sd_install_path(part, folder, err) == SD_OK) sd_list_files(folder, &programs[engine]);
    if (wanted && !programs[engine].count)
      return sd_fail(err, SD_ABSENT, "this shakedown was built without fuzz targets for %s\n  %s",
                     sd_engines[engine]->title, remedy);
  }
  if (programs[SD_LIBFUZZER].count || programs[SD_AFL].count) return SD_OK;
  return sd_fail(err, SD_ABSENT, "this shakedown was built without fuzz targets\n  %s", remedy);
}

// With no name, every one.
static sd_status add_installed(const char *name, const char *wanted, sd_subjects *out,
                               sd_error *err) {
  sd_strings programs[SD_ENGINE_COUNT] = {0};
  sd_status status = list_installed(wanted, programs, err);
  sd_nearest nearest = {.typed = name};
  for (sd_engine_id engine = 0; engine < SD_ENGINE_COUNT; engine++) {
    SD_EACH(program, &programs[engine]) {
      if (name) sd_nearest_offer(&nearest, sd_base_name(*program));
      if (status != SD_OK || (name && strcmp(name, sd_base_name(*program)) != 0)) continue;
      sd_subject *subject = subject_named(out, sd_base_name(*program));
      if (!subject->is_installed && subject->programs[sd_subject_engine(subject)])
        status = sd_fail(err, SD_INVALID, "two targets are named %s\n  Rename your program", name);
      sd_set_text(&subject->programs[engine], "%s", *program);
      if (status == SD_OK && !subject->is_installed) status = describe(subject, err);
    }
  }
  if (status == SD_OK && name && strcmp(nearest.best, name) != 0)
    status = sd_fail(err, SD_INVALID,
                     "unknown target '%.80s'\n  Did you mean %s? `shakedown fuzz list` names them "
                     "all; give a program of your own by its path",
                     name, nearest.best);
  for (int engine = 0; engine < SD_ENGINE_COUNT; engine++) sd_strings_free(&programs[engine]);
  return status;
}

static bool file_contains(const char *path, const char *text) {
  SD_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
  struct stat info;
  if (fd < 0 || fstat(fd, &info) != 0) return false;
  void *contents = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (contents == MAP_FAILED) return false;
  bool found = memmem(contents, (size_t)info.st_size, text, strlen(text)) != NULL;
  munmap(contents, (size_t)info.st_size);
  return found;
}

static bool is_script(const char *path) {
  SD_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
  char start[2];
  return fd >= 0 && read(fd, start, sizeof start) == sizeof start && memcmp(start, "#!", 2) == 0;
}

// Atheris is libFuzzer inside Python.
static bool uses_atheris(const char *program) {
  return file_contains(program, "import atheris") || file_contains(program, "from atheris");
}

static sd_status recognise_engine(const char *program, const char *wanted, sd_engine_id *out,
                                  sd_error *err) {
  for (*out = 0; *out < SD_ENGINE_COUNT; ++*out) {
    bool is_atheris = *out == SD_LIBFUZZER && is_script(program) && uses_atheris(program);
    if (!is_atheris && !file_contains(program, sd_engines[*out]->mark)) continue;
    if (is_wanted(*out, wanted)) return SD_OK;
    return sd_fail(err, SD_INVALID, "%s was built for %s\n  Leave out --engine", program,
                   sd_engines[*out]->title);
  }
  // A script around a fuzzer has no mark, so the user's word counts.
  for (*out = 0; wanted && *out < SD_ENGINE_COUNT; ++*out)
    if (strcmp(wanted, sd_engines[*out]->name) == 0) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "%s was built for neither libFuzzer nor AFL++\n  Build it with clang "
                 "-fsanitize=fuzzer or with afl-clang-fast, or name its engine with --engine",
                 program);
}

// Programs of one name for different engines are one target, and share a corpus.
static sd_status add_program(const char *path, const char *wanted, sd_subjects *out,
                             sd_error *err) {
  char found[PATH_MAX], program[PATH_MAX];
  bool is_executable = sd_find_program(path, found, err) == SD_OK && realpath(path, program);
  // libFuzzer runs the file again by itself, to prune a corpus.
  if (fnmatch("*.py", path, 0) == 0 && access(path, R_OK) == 0 &&
      !(is_executable && is_script(path)))
    return sd_fail(err, SD_INVALID,
                   "%s cannot be run by itself\n  Begin it with #!/usr/bin/env python3, and make "
                   "it executable with chmod +x",
                   path);
  if (!is_executable) return sd_fail(err, SD_INVALID, "%s is not an executable file", path);
  sd_engine_id engine;
  SD_TRY(recognise_engine(program, wanted, &engine, err));
  const char *name = sd_base_name(program);
  sd_subject *subject = subject_named(out, name + strspn(name, "."));
  if (subject->is_installed ||
      (subject->programs[engine] && strcmp(subject->programs[engine], program) != 0))
    return sd_fail(err, SD_INVALID, "two targets are named %s\n  Rename your program", name);
  sd_set_text(&subject->programs[engine], "%s", program);
  if (engine == SD_AFL)
    subject->reads_standard_input = !file_contains(program, "LLVMFuzzerInitialize");
  else subject->is_script = is_script(program);
  if (!subject->dictionary) subject->dictionary = if_readable(sd_format("%s.dict", program));
  return SD_OK;
}

sd_status sd_subjects_choose(const char *const *words, const char *engine, sd_subjects *out,
                             sd_error *err) {
  if (!words || !*words) return add_installed(NULL, engine, out, err);
  for (; *words; words++) {
    SD_TRY(strchr(*words, '/') ? add_program(*words, engine, out, err)
                               : add_installed(*words, engine, out, err));
  }
  return SD_OK;
}

#define DEFECT_ID(name, id) id,

sd_status sd_conditions_check(const sd_conditions *conditions, const sd_subjects *subjects,
                              sd_error *err) {
  static const char *const ids[] = {MRT_DEFECT_LIST(DEFECT_ID)};
  if (!conditions->defect) return SD_OK;
  sd_nearest nearest = {.typed = conditions->defect};
  for (size_t i = 0; i < SD_COUNT(ids); i++) sd_nearest_offer(&nearest, ids[i]);
  if (strcmp(nearest.best, conditions->defect) != 0)
    return sd_fail(err, SD_INVALID, "unknown defect '%.80s'\n  Did you mean %s?",
                   conditions->defect, nearest.best);
  SD_EACH(subject, subjects) {
    if (!subject->is_installed)
      return sd_fail(err, SD_INVALID, "--defect is for the installed targets, and %s is not one",
                     subject->name);
  }
  return SD_OK;
}
