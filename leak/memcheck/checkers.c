#include "leak/memcheck/checkers.h"

#include "base/file.h"
#include "base/install.h"
#include "leak/binary.h"
#include "leak/memcheck/python.h"

// Compilers are slow under Valgrind and are not what is being tested.
static const char toolchain[] =
    "*/cc,*/c++,*/gcc,*/g++,*/gcc-[0-9]*,*-gcc*,*-g++*,*/clang,*/clang++,"
    "*/clang-??,*/clang++-??,*/ccache,*/as,*/ld,*/ld.*,*/nvcc,*/ldconfig";

// The words of a command, and those of any shell command in it.
static void split_words(const char *const *argv, sd_strings *out) {
  for (; *argv; argv++) {
    SD_AUTO_FREE char *copy = sd_copy_text(*argv);
    char *rest = copy;
    for (char *word = strsep(&rest, " ;&|()'\""); word; word = strsep(&rest, " ;&|()'\""))
      if (*word) sd_strings_add(out, "%s", word);
  }
}

// A sanitizer build cannot run under Valgrind. Those that the command line names can be let out.
static void skip_sanitized_words(const char *const *argv, sd_buffer *patterns) {
  SD_AUTO_STRINGS words = {0};
  split_words(argv, &words);
  SD_EACH(word, &words) {
    if (strchr(*word, '/') && sd_binary_inspect(*word) == SD_BINARY_SANITIZED)
      sd_buffer_printf(patterns, ",*/%s", sd_base_name(*word));
  }
}

static void add_skipped(const char *const *argv, const sd_memcheck_options *options,
                        sd_strings *out) {
  SD_AUTO_BUFFER patterns = {0};
  sd_buffer_printf(&patterns, "%s", toolchain);
  for (const char *const *each = options->skipped; each && *each; each++)
    sd_buffer_printf(&patterns, ",%s%s", strchr(*each, '/') ? "" : "*/", *each);
  skip_sanitized_words(argv, &patterns);
  sd_strings_add(out, "--trace-children-skip=%s", sd_buffer_text(&patterns));
}

// Absolute, since a worker may change its directory before it calls exec.
static sd_status add_suppressions(const sd_memcheck_options *options, sd_strings *out,
                                  sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_install_path("share/shakedown/valgrind.supp", path, err));
  sd_strings_add(out, "--suppressions=%s", path);
  for (const char *const *each = options->suppressions; each && *each; each++) {
    if (!realpath(*each, path) || access(path, R_OK) != 0) {
      sd_error_set_errno(err, "cannot read the suppressions in %s", *each);
      return err->status = SD_INVALID;
    }
    sd_strings_add(out, "--suppressions=%s", path);
  }
  return SD_OK;
}

sd_status sd_valgrind_command(const char *const *argv, const sd_memcheck_options *options,
                              const char *folder, sd_strings *out, sd_error *err) {
  char valgrind[PATH_MAX];
  if (sd_find_program("valgrind", valgrind, err) != SD_OK)
    return sd_fail(err, SD_ABSENT,
                   "Valgrind is not on PATH\n  Install the package valgrind, as with: apt-get "
                   "install valgrind");
  sd_strings_add_all(out, (const char *[]){valgrind, "--xml=yes", "--trace-children=yes",
                                           "--vgdb=no", "--num-callers=40", "--fair-sched=try",
                                           "-q", "--sigill-diagnostics=yes", NULL});
  if (options->checker == SD_CHECKER_HELGRIND) sd_strings_add(out, "--tool=helgrind");
  else
    sd_strings_add_all(out, (const char *[]){"--leak-check=full", "--show-leak-kinds=definite",
                                             "--keep-debuginfo=yes", NULL});
  SD_AUTO_BUFFER escaped = {0};
  for (const char *at = folder; *at; at++)
    sd_buffer_printf(&escaped, *at == '%' ? "%%%c" : "%c", *at);
  // With --log-file as well, Valgrind 3.19 lets a forked child write into its parent's XML.
  sd_strings_add(out, "--xml-file=%s/%%p.xml", sd_buffer_text(&escaped));

  add_skipped(argv, options, out);
  SD_TRY(add_suppressions(options, out, err));
  sd_strings_add_all(out, options->valgrind_options);
  return SD_OK;
}

void sd_checker_environment(const char *const *argv, const char *folder, sd_strings *out,
                            sd_report *report) {
  static const struct {
    const char *name, *defaults;
  } rows[] = {{"ASAN_OPTIONS", "handle_abort=1"},
              {"LSAN_OPTIONS", ""},
              {"MSAN_OPTIONS", ""},
              {"TSAN_OPTIONS", ""},
              {"UBSAN_OPTIONS", "print_stacktrace=1"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    const char *own = getenv(rows[i].name);
    sd_strings_add(out, "%s=%s:%s:log_path=\"%s/sanitizer\"", rows[i].name, rows[i].defaults,
                   own ? own : "", folder);
  }
  SD_AUTO_STRINGS words = {0};
  split_words(argv, &words);
  sd_choose_python_allocator(&words, out, report);
}
