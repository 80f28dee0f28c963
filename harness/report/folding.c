#include "report/folding.h"

#include "base/file.h"
#include "report/stacks.h"
#include "report/wording.h"

enum {
  RECURSION_PERIOD_MAX = 64,
  // Rows of Python, in a stack that has nothing of the user's:
  PACKAGE_ROWS_MAX = 12,
  STANDARD_ROWS_MAX = 2,
  SOURCES_NAMED = 3,
};

typedef struct folder {
  const sd_stack *stack;
  const sd_frame *user_line, *innermost_python;
  size_t native_left, package_left, standard_left;
} folder;

static bool is_recursive(const sd_stack *stack, const sd_frame *frame) {
  size_t index = (size_t)(frame - stack->frames.items);
  for (size_t back = 1; back <= index && back <= RECURSION_PERIOD_MAX; back++)
    if (sd_same_frame(frame, frame - back)) return true;
  return false;
}

// Where the user wrote nothing, a package's frames are the nearest thing.
static bool is_subject(const folder *self, const sd_frame *frame) {
  if (!frame->function || strcmp(frame->function, "_start") == 0) return false;
  if (self->user_line) return sd_frame_is_users(frame);
  return sd_frame_is_own_code(frame);
}

static const sd_frame *caller_of(const folder *self, const sd_frame *frame) {
  return frame + 1 < self->stack->frames.items + self->stack->frames.count ? frame + 1 : NULL;
}

// It says what the user's line asked for.
static bool is_called_by_subject(const folder *self, const sd_frame *frame) {
  const sd_frame *caller = caller_of(self, frame);
  if (!caller) return false;
  bool is_interpreter = caller->python && !frame->python && !sd_frame_is_own_code(frame);
  return frame->function && !is_interpreter && is_subject(self, caller);
}

// In the standard library, the way into a module says more than the calls inside it.
static bool enters_a_file(const folder *self, const sd_frame *frame) {
  const sd_frame *caller = caller_of(self, frame);
  return frame->python && frame->file && caller &&
         strcmp(frame->file, sd_or_empty(caller->file)) != 0;
}

static bool take_one(size_t *left) {
  if (!*left) return false;
  --*left;
  return true;
}

static bool gets_a_row(folder *self, const sd_frame *frame) {
  // The innermost frames say what the thread is doing.
  if (frame == self->stack->frames.items || frame == self->innermost_python) return true;
  if (frame == self->user_line) return true;
  if (is_recursive(self->stack, frame)) return false;
  bool inside = !self->user_line || frame < self->user_line;
  if (!is_subject(self, frame) && !(inside && is_called_by_subject(self, frame)))
    return !self->user_line && enters_a_file(self, frame) && take_one(&self->standard_left);
  if (!frame->python) return take_one(&self->native_left);
  return self->user_line || take_one(&self->package_left);
}

// "torch", "libc.so.6" or "threading.py". The caller frees it.
static char *name_source(const sd_frame *frame) {
  const char *path = frame->python ? frame->file : frame->module;
  if (!path) return sd_format("unknown code");
  const char *package = strstr(path, "-packages/");
  if (!package) return sd_copy_text(sd_base_name(path));
  package = strchr(package, '/') + 1;
  return sd_format("%.*s", (int)strcspn(package, "/"), package);
}

static char *describe_fold(const folder *self, const sd_stack_row *row) {
  SD_AUTO_STRINGS sources = {0};
  bool repeats_subject = false;
  for (const sd_frame *frame = row->frames; frame < row->frames + row->count; frame++) {
    repeats_subject =
        repeats_subject || (is_subject(self, frame) && is_recursive(self->stack, frame));
    if (sources.count > SOURCES_NAMED) continue;
    SD_AUTO_FREE char *source = name_source(frame);
    sd_strings_add_once(&sources, source);
  }
  char *text = sd_format("%zu frames%s in", row->count, repeats_subject ? " of recursion" : "");
  for (size_t i = 0; i < sources.count; i++) {
    const char *before = i == 0 ? "" : i + 1 < sources.count ? "," : " and";
    sd_set_text(&text, "%s%s %s", text, before, i < SOURCES_NAMED ? sources.items[i] : "others");
  }
  return text;
}

sd_stack_rows sd_fold_stack(const sd_stack *stack, size_t native_max) {
  folder self = {stack,      sd_stack_user_frame(stack), NULL,
                 native_max, PACKAGE_ROWS_MAX,           STANDARD_ROWS_MAX};
  sd_stack_rows rows = {0};
  bool folding = false;
  SD_EACH(frame, &stack->frames) {
    if (frame->python && !self.innermost_python) self.innermost_python = frame;
    bool folds = !gets_a_row(&self, frame);
    if (folds && folding) rows.items[rows.count - 1].count++;
    else *SD_PUSH(&rows) = (sd_stack_row){frame, 1};
    folding = folds;
  }
  SD_EACH(row, &rows) {
    if (row->count > 1) row->fold = describe_fold(&self, row);
  }
  return rows;
}

void sd_stack_rows_free(sd_stack_rows *rows) {
  SD_EACH(row, rows) free(row->fold);
  free(rows->items);
}
