// The readers, on what the real checkers printed for leak/tests/programs/faults.c.
#include "base/file.h"
#include "leak/memcheck/sanitizer.h"
#include "leak/memcheck/sanitizer_frame.h"
#include "leak/memcheck/valgrind_xml.h"
#include "testing/test.h"

static sd_buffer sample(const char *target, const char *name) {
  SD_AUTO_FREE char *path = sd_format(SD_SOURCE_DIR "/corpora/fuzz/%s/seeds/%s", target, name);
  sd_buffer text = {0};
  sd_error err;
  sd_expect_ok(sd_read_file(path, 1 << 20, &text, &err), &err);
  return text;
}

static const char *own_function(const sd_finding *finding, size_t stack) {
  const sd_frame *frame =
      stack < finding->stacks.count ? sd_stack_own_frame(&finding->stacks.items[stack]) : NULL;
  return frame && frame->function ? frame->function : "";
}

SD_TEST(each_sanitizer_report_is_one_finding) {
  static const struct {
    const char *sample, *kind, *error, *functions[3];
  } rows[] = {
      {"clang-use-after-free",
       "memory-error",
       "use-after-free",
       {"read_block", "drop_block", "make_block"}},
      {"unsymbolized", "memory-error", "use-after-free"},
      {"gcc-overflow", "memory-error", "bad-access", {"read_block", "make_block"}},
      {"coloured", "memory-error", "bad-access", {"read_block", "make_block"}},
      {"gcc-double-free",
       "memory-error",
       "double-free",
       {"drop_block", "drop_block", "make_block"}},
      {"gcc-null-read", "crash", "crash", {"read_block"}},
      {"clang-lose", "lost-memory", "lost", {"make_block"}},
      {"clang-race", "data-race", "race", {"count_up", "count_up", "race"}},
      {"gcc-race", "data-race", "race", {"count_up", "count_up", "race"}},
      {"clang-lock-order", "data-race", "lock-order", {"lock_both", "lock_both"}},
      {"clang-uninitialised", "memory-error", "uninitialised", {"uninitialised", "read_block"}},
      {"clang-undefined", "memory-error", "undefined", {"signed_overflow"}},
      {"gcc-undefined", "memory-error", "undefined"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].sample);
    SD_AUTO_BUFFER text = sample("sanitizer_report", rows[i].sample);
    SD_AUTO(sd_report) *report = sd_report_new("memcheck");
    sd_expect_int(sd_sanitizer_read(sd_buffer_bytes(&text), report), 1);
    if (!sd_expect_int(report->findings.count, 1)) continue;
    const sd_finding *finding = report->findings.items[0];
    sd_expect_text(finding->kind, rows[i].kind);
    sd_expect_text(sd_json_text(finding->details, "error"), rows[i].error);
    for (size_t stack = 0; stack < 3 && rows[i].functions[stack]; stack++)
      sd_expect_text(own_function(finding, stack), rows[i].functions[stack]);
  }
}

SD_TEST(ordinary_output_holds_no_report) {
  SD_AUTO(sd_report) *report = sd_report_new("memcheck");
  const char *text =
      "#0 0x1 in main\nERROR: no device\ntvm: runtime error: bad shape\nSUMMARY: 3 passed\n";
  sd_expect_int(sd_sanitizer_read(sd_bytes_of(text), report), 0);
}

SD_TEST(a_frame_is_taken_apart) {
  static const struct {
    const char *line, *function, *file;
    int number;
  } rows[] = {{"#1 0x4f in f(int, char const*) const /my src/a.cc:12:5",
               "f(int, char const*) const", "/my src/a.cc", 12},
              {"#2 0x4f in operator new(unsigned long) (/bin/x+0x1f)",
               "operator new(unsigned long)", "", 0},
              {"#3 run pool.c:7 (x+0xd0) (BuildId: 34ba)", "run", "pool.c", 7},
              {"#4 0x4f  (<unknown module>)", "", "", 0},
              {"#5 <null> <null> (libx.so+0x10)", "", "", 0}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].line);
    SD_AUTO_FREE char *line = sd_copy_text(rows[i].line);
    sd_frame frame;
    unsigned long number;
    sd_require(sd_sanitizer_parse_frame(line, &frame, &number));
    sd_expect_text(frame.function ? frame.function : "", rows[i].function);
    sd_expect_text(frame.file ? frame.file : "", rows[i].file);
    sd_expect_int(frame.line, rows[i].number);
  }
}

SD_TEST(valgrind_and_asan_give_one_cause_one_fingerprint) {
  SD_AUTO_BUFFER xml = sample("valgrind_xml", "use-after-free");
  SD_AUTO_BUFFER text = sample("sanitizer_report", "clang-use-after-free");
  SD_AUTO(sd_report) *report = sd_report_new("memcheck");
  free(sd_valgrind_read(sd_buffer_bytes(&xml), report).program);
  sd_sanitizer_read(sd_buffer_bytes(&text), report);
  sd_expect_int(report->findings.count, 1);
}

SD_TEST(cut_off_xml_is_read_as_far_as_it_goes) {
  SD_AUTO_BUFFER xml = sample("valgrind_xml", "use-after-free");
  const char *end = strstr(sd_buffer_text(&xml), "</error>");
  sd_require(end);
  size_t first_error = (size_t)(end - sd_buffer_text(&xml));
  for (size_t size = 0; size < xml.size; size += 37) {
    SD_AUTO(sd_report) *report = sd_report_new("memcheck");
    free(sd_valgrind_read((sd_bytes){xml.data, size}, report).program);
    if (size >= first_error) sd_require(report->findings.count >= 1);
    if (size >= first_error)
      sd_expect_text(own_function(report->findings.items[0], 1), "drop_block");
  }
}

SD_TEST(errors_after_the_end_of_the_document_are_read) {
  SD_AUTO_BUFFER xml = sample("valgrind_xml", "lose");
  SD_AUTO_BUFFER later = sample("valgrind_xml", "use-after-free");
  const char *error = strstr(sd_buffer_text(&later), "<error>");
  sd_require(error);
  sd_buffer_printf(&xml, "%s", error);
  SD_AUTO(sd_report) *report = sd_report_new("memcheck");
  free(sd_valgrind_read(sd_buffer_bytes(&xml), report).program);
  sd_expect_int(report->findings.count, 2);
}

// Each frame is "function@file"; the file is the interpreter unless it is given.
static void add_error(sd_buffer *xml, const char *kind, const char *python, const char *frames) {
  sd_buffer_printf(xml, "<error><kind>%s</kind><what>Its words</what><stack>", kind);
  SD_AUTO_FREE char *copy = sd_copy_text(frames);
  for (char *rest = copy; rest;) {
    char *file = strsep(&rest, " ");
    const char *function = strsep(&file, "@");
    sd_buffer_printf(xml, "<frame><fn>%s</fn><obj>/env/%s</obj></frame>", function,
                     file ? file : python);
  }
  sd_buffer_printf(xml, "</stack></error>");
}

static sd_report *read_error(const char *kind, const char *python, const char *frames) {
  SD_AUTO_BUFFER xml = {0};
  sd_buffer_printf(&xml, "<valgrindoutput><pid>1</pid>");
  add_error(&xml, kind, python, frames);
  sd_report *report = sd_report_new("memcheck");
  free(sd_valgrind_read(sd_buffer_bytes(&xml), report).program);
  return report;
}

#define MALLOC "malloc@vgpreload_memcheck.so "
#define RUNS "_PyEval_EvalFrameDefault"

SD_TEST(only_what_python_always_does_is_left_out) {
  static const char lost[] = "Leak_DefinitelyLost", unset[] = "UninitValue";
  static const struct {
    const char *kind, *python, *frames;
    size_t findings;
  } rows[] = {
      {lost, "python3.11", MALLOC "PyTuple_Pack init@ext.so PyModule_ExecDef " RUNS, 0},
      {lost, "python3.11", MALLOC "PyTuple_Pack step@ext.so " RUNS, 1},
      {lost, "python3.11", MALLOC "init@ext.so PyModule_ExecDef " RUNS, 1},
      {lost, "python3.11", MALLOC "PyTuple_Pack main@embedder", 1},
      {lost, "python3.12", MALLOC "PyUnicode_New r_object", 0},
      {lost, "libpython3.13.so.1.0", MALLOC "PyUnicode_New " RUNS, 0},
      {lost, "python3.14", MALLOC "PyUnicode_New " RUNS, 1},
      {lost, "python3.12", MALLOC "PyBytes_FromSize " RUNS, 1},
      {lost, "python3.12", MALLOC "PyUnicode_New step@ext.so " RUNS, 1},
      {lost, "python3.12", MALLOC "PyUnicode_New PyDict_SetItemString step@ext.so " RUNS, 0},
      {unset, "python3.11", "maybe_small_long " RUNS " PyImport_ImportModule", 0},
      {unset, "python3.11", "maybe_small_long " RUNS, 1},
      {unset, "python3.11", "PyLong_FromLong init@ext.so PyModule_ExecDef", 1},
      {"InvalidRead", "python3.12", "PyUnicode_New " RUNS " PyImport_ImportModule", 1},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].frames);
    SD_AUTO(sd_report) *report = read_error(rows[i].kind, rows[i].python, rows[i].frames);
    sd_expect_int(report->findings.count, rows[i].findings);
  }
}

SD_TEST(an_unknown_kind_keeps_valgrinds_words) {
  SD_AUTO(sd_report) *unknown = read_error("FdBadClose", "", "f@tuner");
  SD_AUTO(sd_report) *legal = read_error("ReallocSizeZero", "", "f@tuner");
  SD_AUTO(sd_report) *access = read_error("InvalidRead", "", "f@tuner");
  const sd_finding *finding = unknown->findings.items[0];
  sd_expect_text(finding->summary, "Its words, in f (tuner).");
  sd_expect_int(finding->level, SD_LEVEL_ERROR);
  sd_expect_int(legal->findings.items[0]->level, SD_LEVEL_WARNING);
  sd_require(finding->former_fingerprints.count == 1);
  sd_expect(finding->former_fingerprints.items[0] == access->findings.items[0]->fingerprint);
}

SD_TEST(a_sanitizers_own_failure_is_no_finding) {
  SD_AUTO(sd_report) *report = sd_report_new("memcheck");
  const char *text = "==7==LeakSanitizer has encountered a fatal error.\n"
                     "==7==HINT: LeakSanitizer does not work under ptrace (strace, gdb, etc)\n"
                     "==8==LeakSanitizer has encountered a fatal error.\n"
                     "FATAL: ThreadSanitizer: unexpected memory mapping 0x5-0x6\n";
  sd_expect_int(sd_sanitizer_read(sd_bytes_of(text), report), 0);
  sd_require(report->unseen.count == 2);
  sd_expect_contains(report->unseen.items[0], "LeakSanitizer has encountered a fatal error");
  sd_expect_contains(report->unseen.items[1], "mmap_rnd_bits");
}
