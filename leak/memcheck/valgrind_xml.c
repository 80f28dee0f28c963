#include "leak/memcheck/valgrind_xml.h"

#include <libxml/parser.h>
#include <limits.h>
#include <signal.h>

#include "base/file.h"
#include "leak/memcheck/diagnostic.h"
#include "leak/memcheck/python.h"

typedef struct reader {
  sd_report *report;
  sd_valgrind_process process;
  bool misbehaved; // a memory error came before, which explains a crash
  bool died;       // of a signal, so nothing was cleaned up
} reader;

static bool is(const xmlNode *node, const char *name) {
  return node->type == XML_ELEMENT_NODE && strcmp((const char *)node->name, name) == 0;
}

static const xmlNode *child(const xmlNode *node, const char *name) {
  for (const xmlNode *each = node ? node->children : NULL; each; each = each->next)
    if (is(each, name)) return each;
  return NULL;
}

static char *text_of(const xmlNode *node) {
  bool has_text = node && node->children && node->children->type == XML_TEXT_NODE;
  return has_text ? (char *)node->children->content : NULL;
}

static int64_t number_of(const xmlNode *node) {
  const char *text = text_of(node);
  return text ? strtoll(text, NULL, 10) : 0;
}

static void read_stack(const xmlNode *node, sd_stack *stack) {
  for (const xmlNode *each = node->children; each; each = each->next) {
    if (!is(each, "frame")) continue;
    const char *folder = text_of(child(each, "dir"));
    const char *file = text_of(child(each, "file"));
    const char *address = text_of(child(each, "ip"));
    SD_AUTO_FREE char *path =
        folder && file ? sd_format("%s/%s", folder, file) : sd_copy_text(file);
    sd_frame frame = {.function = text_of(child(each, "fn")),
                      .file = path,
                      .line = (int)number_of(child(each, "line")),
                      .module = text_of(child(each, "obj"))};
    // Valgrind loads a program at the same address each time.
    if (!frame.function && address) frame.offset = strtoull(address, NULL, 16);
    sd_stack_add_frame(stack, &frame);
  }
}

static void read_body(const xmlNode *node, sd_diagnostic *diagnostic) {
  const char *caption = NULL;
  for (const xmlNode *each = node->children; each; each = each->next) {
    if (is(each, "stack")) read_stack(each, sd_diagnostic_add_stack(diagnostic, caption));
    if (is(each, "what") || is(each, "auxwhat") || is(each, "event")) caption = text_of(each);
    else if (is(each, "xwhat") || is(each, "xauxwhat")) caption = text_of(child(each, "text"));
    else continue;
    if (caption && !strstr(caption, "alloc'd at"))
      sd_strings_add(&diagnostic->facts, "%s", caption);
  }
}

static sd_diagnostic_class classify(const char *kind, const sd_diagnostic *diagnostic) {
  static const struct {
    const char *prefix;
    sd_diagnostic_class class;
  } rows[] = {{"InvalidFree", SD_DIAGNOSTIC_BAD_FREE},
              {"MismatchedFree", SD_DIAGNOSTIC_BAD_FREE},
              {"InvalidRead", SD_DIAGNOSTIC_BAD_ACCESS},
              {"InvalidWrite", SD_DIAGNOSTIC_BAD_ACCESS},
              {"InvalidJump", SD_DIAGNOSTIC_BAD_ACCESS},
              {"Uninit", SD_DIAGNOSTIC_UNINITIALISED},
              {"Leak_", SD_DIAGNOSTIC_LOST},
              {"Race", SD_DIAGNOSTIC_RACE},
              {"LockOrder", SD_DIAGNOSTIC_LOCK_ORDER},
              {"Unlock", SD_DIAGNOSTIC_THREAD_MISUSE},
              {"PthAPIerror", SD_DIAGNOSTIC_THREAD_MISUSE},
              {"Misc", SD_DIAGNOSTIC_THREAD_MISUSE},
              {"FishyValue", SD_DIAGNOSTIC_UNDEFINED}};
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (strncmp(kind, rows[i].prefix, strlen(rows[i].prefix)) == 0) return rows[i].class;
  // A system call's parameter, for one, may be either.
  if (strstr(diagnostic->facts.items[0], "uninitialised")) return SD_DIAGNOSTIC_UNINITIALISED;
  bool is_access = strcasestr(diagnostic->facts.items[0], "unaddressable");
  return is_access ? SD_DIAGNOSTIC_BAD_ACCESS : SD_DIAGNOSTIC_OTHER;
}

// These are mere hints, or are unportable but work with glibc.
static bool is_advisory(const char *kind) {
  static const char *const kinds[] = {"Misc", "ReallocSizeZero", "InvalidSize", "FdNotClosed"};
  for (size_t i = 0; i < SD_COUNT(kinds); i++)
    if (strcmp(kind, kinds[i]) == 0) return true;
  return false;
}

static bool allocated_by_another_thread(const sd_diagnostic *diagnostic) {
  if (!diagnostic->stacks.count) return false;
  SD_EACH(frame, &diagnostic->stacks.items[0].frames) {
    if (frame->function && strcmp(frame->function, "start_thread") == 0) return true;
  }
  return false;
}

// Returns whether the loss is worth reporting.
static bool weigh_loss(const reader *from, const xmlNode *node, const char *kind,
                       sd_diagnostic *diagnostic) {
  diagnostic->lost_bytes = number_of(child(child(node, "xwhat"), "leakedbytes"));
  diagnostic->lost_blocks = number_of(child(child(node, "xwhat"), "leakedblocks"));
  diagnostic->doubtful = strcmp(kind, "Leak_PossiblyLost") == 0;
  if (!from->process.started && allocated_by_another_thread(diagnostic)) {
    diagnostic->doubtful = true;
    sd_strings_add(&diagnostic->facts,
                   "this is a forked child, and a thread that fork left behind may "
                   "have held the only pointer");
  }
  return !from->died && (diagnostic->doubtful || strcmp(kind, "Leak_DefinitelyLost") == 0);
}

static sd_diagnostic start_diagnostic(const reader *from, const xmlNode *node) {
  const char *program = from->process.program;
  sd_diagnostic diagnostic = {.pid = from->process.pid,
                              .program = sd_copy_text(program ? sd_base_name(program) : NULL)};
  read_body(node, &diagnostic);
  return diagnostic;
}

static void read_error(reader *from, const xmlNode *node) {
  const char *kind = text_of(child(node, "kind"));
  SD_CLEANUP(sd_diagnostic_free) sd_diagnostic diagnostic = start_diagnostic(from, node);
  if (!kind || !diagnostic.facts.count) return;
  diagnostic.class = classify(kind, &diagnostic);
  diagnostic.doubtful = is_advisory(kind);
  diagnostic.checkers_kind = kind;
  if (sd_is_pythons_own(&diagnostic, from->report)) return;
  if (diagnostic.class == SD_DIAGNOSTIC_LOST && !weigh_loss(from, node, kind, &diagnostic)) return;
  from->misbehaved |=
      diagnostic.class == SD_DIAGNOSTIC_BAD_ACCESS || diagnostic.class == SD_DIAGNOSTIC_BAD_FREE;
  sd_diagnostic_report(&diagnostic, from->report);
}

static void read_fatal_signal(reader *from, const xmlNode *node) {
  int64_t number = number_of(child(node, "signo"));
  bool own_doing = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
                   number == SIGABRT || number == SIGTRAP;
  from->died = true;
  if (!own_doing || from->misbehaved) return;
  SD_CLEANUP(sd_diagnostic_free) sd_diagnostic diagnostic = start_diagnostic(from, node);
  diagnostic.class = SD_DIAGNOSTIC_CRASH;
  sd_strings_add(&diagnostic.facts, "killed by SIG%s", sigabbrev_np((int)number));
  sd_diagnostic_report(&diagnostic, from->report);
}

static void read_element(reader *from, const xmlNode *node) {
  if (is(node, "pid")) {
    from->process.pid = (pid_t)number_of(node);
  } else if (is(node, "args") && !from->process.program) {
    from->process.program = sd_copy_text(text_of(child(child(node, "argv"), "exe")));
  } else if (is(node, "status")) {
    const char *state = text_of(child(node, "state"));
    from->process.started |= state && strcmp(state, "RUNNING") == 0;
    from->process.finished |= state && strcmp(state, "FINISHED") == 0;
  } else if (is(node, "error")) {
    read_error(from, node);
  } else if (is(node, "fatal_signal")) {
    read_fatal_signal(from, node);
  }
}

static void ignore_xml_error(void *context, const char *format, ...) {}

// Processes that share a file each end the document, and a parser would stop at the first end.
static void blank_document_ends(sd_buffer *xml) {
  static const char end[] = "</valgrindoutput>";
  for (uint8_t *at = xml->data; at;) {
    at = memmem(at, xml->size - (size_t)(at - xml->data), end, strlen(end));
    if (at) memset(at, ' ', strlen(end));
  }
}

sd_valgrind_process sd_valgrind_read(sd_bytes xml, sd_report *report) {
  reader from = {.report = report};
  SD_AUTO_BUFFER open = {0};
  sd_buffer_append(&open, xml.data, xml.size < INT_MAX ? xml.size : INT_MAX);
  blank_document_ends(&open);
  xmlSetGenericErrorFunc(NULL, ignore_xml_error);
  xmlDoc *document =
      xmlReadMemory(sd_buffer_text(&open), (int)open.size, NULL, "UTF-8",
                    XML_PARSE_RECOVER | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NONET);
  const xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
  if (root && is(root, "valgrindoutput"))
    for (const xmlNode *node = root->children; node; node = node->next) read_element(&from, node);
  xmlFreeDoc(document);
  return from.process;
}
