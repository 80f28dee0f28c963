#include <unistd.h>

#include "base/file.h"
#include "process/name.h"
#include "process/stack.h"
#include "testing/test.h"

#define PY(name, path, number)                                                                     \
  { .function = (char *)name, .file = (char *)path, .line = number, .python = true }
#define NATIVE(name, path, at)                                                                     \
  { .function = (char *)name, .module = (char *)path, .offset = at }
#define STACK(...)                                                                                 \
  (&(sd_stack){.frames = {.items = (sd_frame[]){__VA_ARGS__},                                      \
                          .count = SD_COUNT(((sd_frame[]){__VA_ARGS__}))}})
#define STDLIB PY("wait", "/usr/lib/python3.11/threading.py", 320)
#define PACKAGE PY("acquire", "/env/lib/python3.11/site-packages/filelock/_api.py", 9)
#define USER PY("tune", "/home/a/tune.py", 12)
#define LAUNCHER PY("<module>", "/env/bin/pytest", 8)
#define BOOTSTRAP PY("_bootstrap", "/usr/lib/python3.11/multiprocessing/process.py", 314)
#define EVALUATOR NATIVE("_PyEval_EvalFrameDefault", "/usr/bin/python3.11", 1)
#define LIBC NATIVE("read", "/usr/lib/libc.so.6", 2)

SD_TEST(names_the_users_line_before_a_packages) {
  const struct {
    const sd_stack *stack;
    const char *named;
    bool is_users;
  } rows[] = {
      {STACK(LIBC, STDLIB, PACKAGE, USER, LAUNCHER), "tune", true},
      {STACK(PY("__init__", "<string>", 2), USER), "tune", true},
      {STACK(PY("call", "/tmp/cache/c3fell5y5pudm3qzog665aygj7twwlpwzb.py", 2), USER), "tune",
       true},
      {STACK(NATIVE("inflate", "/env/lib/libz.so.1.3", 3), USER), "tune", true},
      {STACK({(char *)"step", (char *)"ext.c", 3, (char *)"/a/ext.so"}, USER), "step", true},
      {STACK(STDLIB, PACKAGE, LAUNCHER), "acquire", false},
      {STACK(STDLIB, PY("<module>", "<string>", 1)), "<module>", false},
      {STACK(LIBC, STDLIB, BOOTSTRAP, USER), "wait", false},
      {STACK(NATIVE("open", "/x/libshakedown-shim.so", 4), NATIVE("f", "/a/b", 5)), "f", false},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    const sd_frame *own = sd_stack_own_frame(rows[i].stack);
    sd_expect_text(own->function, rows[i].named);
    sd_expect(sd_stack_user_frame(rows[i].stack) == (rows[i].is_users ? own : NULL));
  }
}

static bool same_place(const sd_stack *a, const sd_stack *b) {
  sd_place first = sd_stack_place(a, 3), second = sd_stack_place(b, 3);
  return first.names == second.names && first.fallback == second.fallback;
}

SD_TEST(a_place_is_the_same_on_every_host_and_version) {
  sd_expect(same_place(STACK(LIBC, STDLIB, USER), STACK(PY("tune", "/ci/tune.py", 12))));
  sd_expect(same_place(STACK(USER, PACKAGE, LAUNCHER), STACK(USER, PACKAGE)));
  sd_expect(same_place(STACK(USER, BOOTSTRAP, PY("main", "/a/tune.py", 40)),
                       STACK(USER, BOOTSTRAP, PY("<module>", "<string>", 1))));
  sd_expect(same_place(STACK(PY("<listcomp>", "/a/tune.py", 12), PY("tune", "/a/tune.py", 11)),
                       STACK(USER)));
  sd_expect(same_place(STACK(NATIVE(NULL, "/a/tuner", 7)), STACK(NATIVE(NULL, "/b/tuner", 7))));
}

SD_TEST(different_causes_have_different_places) {
  sd_expect(!same_place(STACK(USER), STACK(PY("tune", "/home/a/tune.py", 13))));
  sd_expect(!same_place(STACK(USER), STACK(PY("tune", "/home/a/other.py", 12))));
  sd_expect(!same_place(STACK(USER), STACK(PACKAGE, USER)));
  sd_expect(!same_place(STACK(NATIVE("f", "/a/ext.so", 1), USER),
                        STACK(NATIVE("g", "/a/ext.so", 1), USER)));
  sd_expect(!same_place(STACK(NATIVE(NULL, "/a/tuner", 7)), STACK(NATIVE(NULL, "/a/tuner", 8))));
}

static uint32_t hash_of_line(const char *source, int line) {
  char path[] = "/tmp/sd-line-XXXXXX";
  int fd = mkstemp(path);
  sd_expect(write(fd, source, strlen(source)) > 0);
  SD_AUTO_STACK merged = sd_stack_interleave(&(sd_stack){0}, STACK(PY("f", path, line)));
  close(fd);
  unlink(path);
  return merged.frames.items[0].line_hash;
}

SD_TEST(a_line_keeps_its_hash_when_it_moves) {
  uint32_t first = hash_of_line("def f():\n  a()\n", 2);
  sd_expect(first == hash_of_line("a()\r\n\r\nasync def f():\r\n  b()\r\n\t\ta() \r\n", 5));
  sd_expect(first != hash_of_line("def f():\n  b()\n", 2));
  sd_expect(first != hash_of_line("def f():\n  a()\n  a()", 3));
  sd_expect_int(hash_of_line("a()\n", 2), 0);
}

SD_TEST(interleaves_each_evaluators_frames) {
  sd_stack *python = STACK(STDLIB, PACKAGE, USER);
  python->frames.items[1].entry = python->frames.items[2].entry = true;
  const sd_frame callback = NATIVE("callback", "/a/ext.so", 1);
  const struct {
    const sd_stack *native;
    const char *order;
  } rows[] = {
      {STACK(LIBC, EVALUATOR, callback, EVALUATOR, LIBC), "read wait acquire callback tune "},
      {STACK(LIBC, EVALUATOR, callback), "read wait acquire callback tune "},
      {STACK(LIBC), "read wait acquire tune "},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO_STACK merged = sd_stack_interleave(rows[i].native, python);
    SD_AUTO_BUFFER order = {0};
    SD_EACH(frame, &merged.frames) sd_buffer_printf(&order, "%s ", frame->function);
    sd_expect_text(sd_buffer_text(&order), rows[i].order);
  }
}

SD_TEST(names_a_process_by_its_script) {
  static const struct {
    const char *words[6], *kernel_name, *name;
  } rows[] = {
      {{"/env/bin/python3", "-u", "a/tune.py", "--key"}, "python3", "python3 tune.py"},
      {{"python", "-Wignore::DeprecationWarning", "-X", "dev", "t.py"}, "python", "python t.py"},
      {{"python", "-um", "tvm.exec.rpc_server"}, "python", "python tvm.exec.rpc_server"},
      {{"python", "-Sc", "secret", "t.py"}, "python", "python"},
      {{"python", "-", "t.py"}, "python", "python"},
      {{"python", "-m"}, "python", "python"},
      {{"python", "/env/bin/pytest"}, "pytest", "pytest"},
      {{"./a_rather_long_program", "x"}, "a_rather_long_p", "a_rather_long_program"},
      {{NULL}, "zombie", "zombie"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO_STRINGS command = {0};
    for (const char *const *word = rows[i].words; *word; word++)
      sd_strings_add(&command, "%s", *word);
    SD_AUTO_FREE char *name = sd_name_process(&command, rows[i].kernel_name);
    sd_expect_text(name, rows[i].name);
  }
}
