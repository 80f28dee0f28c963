#include "report/folding.h"

#include "base/file.h"
#include "report/stacks.h"

enum {
  RECURSION_PERIOD_MAX = 64,
  LIBRARY_PYTHON_MAX = 12, // rows, in a stack that has nothing of the user's
  SOURCES_NAMED = 3,
};

typedef struct folder {
  const sd_stack *stack;
  const sd_frame *user_line, *innermost_python;
  size_t native_left, library_python_left;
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
  return frame->python || sd_frame_is_own_code(frame);
}

// It says what the user's line asked for.
static bool is_called_by_subject(const folder *self, const sd_frame *frame) {
  const sd_frame *caller = frame + 1;
  if (caller == self->stack->frames.items + self->stack->frames.count) return false;
  bool is_interpreter = caller->python && !frame->python && !sd_frame_is_own_code(frame);
  return frame->function && !is_interpreter && is_subject(self, caller);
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
  if (!is_subject(self, frame) && !(inside && is_called_by_subject(self, frame))) return false;
  if (!frame->python) return take_one(&self->native_left);
  return self->user_line || take_one(&self->library_python_left);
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
  folder self = {stack, sd_stack_user_frame(stack), NULL, native_max, LIBRARY_PYTHON_MAX};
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
