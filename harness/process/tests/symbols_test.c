#include "process/symbols.h"

#include "process/proc.h"
#include "testing/test.h"

static volatile uint64_t return_address;

__attribute__((noinline)) static void note_caller(void) {
  return_address = (uint64_t)__builtin_return_address(0);
}

__attribute__((always_inline)) static inline int inlined_caller(void) {
  note_caller();
  return return_address ? __LINE__ - 1 : 0;
}

SD_TEST(resolves_an_inlined_call) {
  int inner_line = inlined_caller(), outer_line = __LINE__;
  SD_AUTO_BUFFER maps = {0};
  sd_require(sd_proc_read(getpid(), "maps", &maps));
  SD_AUTO(sd_symbols) *symbols = sd_symbols_open(sd_buffer_bytes(&maps));
  SD_AUTO_STACK stack = {0};
  sd_symbols_resolve(symbols, return_address, true, &stack);
  sd_require(stack.frames.count == 2);
  sd_expect_text(stack.frames.items[0].function, "inlined_caller");
  sd_expect_int(stack.frames.items[0].line, inner_line);
  sd_expect(stack.frames.items[0].inlined);
  sd_expect_text(stack.frames.items[1].function, "resolves_an_inlined_call");
  sd_expect_int(stack.frames.items[1].line, outer_line);
  sd_expect_contains(stack.frames.items[1].file, "symbols_test.c");
}

SD_TEST(demangles_only_cpp_names) {
  static const char *const rows[][2] = {{"_ZN3tvm4Pool6LaunchEi", "tvm::Pool::Launch(int)"},
                                        {"f", "f"},
                                        {"read@@GLIBC_2.2.5", "read"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO_FREE char *name = sd_demangle(rows[i][0]);
    sd_expect_text(name, rows[i][1]);
  }
}
