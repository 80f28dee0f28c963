#include "fuzz/triage/traceback.h"
#include "testing/test.h"

#define OPENING "\n === Uncaught Python exception: ===\n"
#define TRACEBACK(file, function)                                                                  \
  "Traceback (most recent call last):\n"                                                           \
  "  File \"/a/target.py\", line 3, in one_input\n    call(data)\n"                                \
  "  File \"/a/" file "\", line 7, in " function "\n    raise it\n    ^^^^^^^^\n"
#define REPORT(message) OPENING message "\n" TRACEBACK("codec.py", "parse") message "\n"

SD_TEST(an_exception_is_placed_by_its_own_traceback) {
  static const struct {
    const char *name, *output, *want;
  } rows[] = {
      {"plain", REPORT("KeyError: 1"), "KeyError was raised and not caught in parse (codec.py:7)."},
      {"quoting another", REPORT("RPCError: " TRACEBACK("server.py", "serve")),
       "RPCError was raised and not caught in parse (codec.py:7)."},
      {"cut short", OPENING "KeyError", "KeyError was raised and not caught in an unknown place."}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO(sd_finding) *finding = sd_finding_from_exception(rows[i].output);
    sd_require(finding);
    sd_expect_text(finding->summary, rows[i].want);
  }
  SD_AUTO(sd_finding) *logged = sd_finding_from_exception(TRACEBACK("codec.py", "parse"));
  sd_expect(!logged);
}

SD_TEST(the_type_tells_causes_apart_and_the_message_does_not) {
  SD_AUTO(sd_finding) *first = sd_finding_from_exception(REPORT("KeyError: a"));
  SD_AUTO(sd_finding) *same = sd_finding_from_exception(REPORT("KeyError: b"));
  SD_AUTO(sd_finding) *other = sd_finding_from_exception(REPORT("IndexError: a"));
  sd_require(first && same && other);
  sd_expect(first->fingerprint == same->fingerprint);
  sd_expect(first->fingerprint != other->fingerprint);
}
