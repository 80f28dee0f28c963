#include "leak/memcheck/sanitizer_frame.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

static void trim_end(char *text) {
  for (size_t size = strlen(text); size && text[size - 1] == ' '; size--) text[size - 1] = '\0';
}

int sd_sanitizer_cut_line(char *place) {
  long line = 0;
  for (int field = 0; field < 2; field++) {
    char *colon = strrchr(place, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")]) break;
    line = strtol(colon + 1, NULL, 10);
    *colon = '\0';
  }
  return line <= INT_MAX ? (int)line : 0;
}

// Cuts a closing "(module+0x12)" or "(<unknown module>)".
static void cut_module(char *text, sd_frame *frame) {
  char *build_id = strstr(text, " (BuildId: ");
  if (build_id) *build_id = '\0';
  char *open = strrchr(text, '(');
  if (!open || (open > text && open[-1] != ' ') || text[strlen(text) - 1] != ')') return;
  char *plus = strrchr(open, '+');
  if (plus && strncmp(plus, "+0x", 3) == 0) {
    frame->offset = strtoull(plus + 1, NULL, 16);
    frame->module = open + 1;
    *plus = '\0';
  } else if (strcmp(open, "(<unknown module>)") != 0) {
    return;
  }
  *open = '\0';
  trim_end(text);
}

// Both a C++ name and a path may hold spaces, but only a path has a word that starts with a slash.
static void cut_file(char *text, sd_frame *frame) {
  char *space = strstr(text, " /");
  if (!space) space = strrchr(text, ' ');
  if (!space) return;
  char *place = space + 1;
  if (strcmp(place, "<null>") == 0) {
    *space = '\0';
    return;
  }
  frame->line = sd_sanitizer_cut_line(place);
  if (!frame->line && (!strpbrk(place, "./") || strchr(place, ')'))) return;
  frame->file = place;
  *space = '\0';
}

static bool matches(const char *function, const char *const *patterns) {
  for (; *patterns; patterns++)
    if (fnmatch(*patterns, function, 0) == 0) return true;
  return false;
}

// A frame with a source line has no module, and clang links its runtime into the program, so only
// the name shows that these are not the program's own.
static void name_system_module(sd_frame *frame) {
  static const char *const runtime[] = {"fuzzer::*", "operator new*", "operator delete*",
                                        "*alloc",    "free",          "*memalign",
                                        "pthread_*", "mem*",          "str*",
                                        NULL};
  static const char *const libc[] = {"__libc_*",     "__GI_*", "__pthread_*", "__assert_*",
                                     "raise",        "abort",  "gsignal",     "_start",
                                     "start_thread", "clone",  "*clone3",     NULL};
  static char runtime_name[] = "libclang_rt";
  static char libc_name[] = "libc.so.6";
  if (!frame->function) return;
  if (matches(frame->function, libc)) frame->module = libc_name;
  else if (!frame->line && matches(frame->function, runtime)) frame->module = runtime_name;
}

bool sd_sanitizer_parse_frame(char *line, sd_frame *frame, unsigned long *number) {
  if (line[0] != '#' || !isdigit((unsigned char)line[1])) return false;
  char *rest;
  *number = strtoul(line + 1, &rest, 10);
  if (*rest != ' ') return false;
  rest++;
  if (strncmp(rest, "0x", 2) == 0) rest += strcspn(rest, " ");
  rest += strspn(rest, " ");
  if (strncmp(rest, "in ", 3) == 0) rest += 3;

  *frame = (sd_frame){0};
  cut_module(rest, frame);
  cut_file(rest, frame);
  if (*rest && strcmp(rest, "<null>") != 0) frame->function = rest;
  name_system_module(frame);
  return true;
}
