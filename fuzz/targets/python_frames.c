// Links: sd_process
// The first byte picks a version, for which an interpreter's memory is built. The rest damages that
// memory, as a running thread or a freed code object would.
#include "fuzz/support/target.h"
#include "process/python/threads.h"

// Each structure has a slot of its own, and the interpreter state, being large, the last ones.
enum { BASE = 0x10000, SLOT = 256, RUNTIME_SLOTS = 4, FRAMES = 4, SLOTS = 64 };
enum { RUNTIME, CODE_TYPE = RUNTIME_SLOTS, THREAD, CFRAME, COPIES, LINES, NAME };
enum { CODE = NAME + 1, FRAME = CODE + 2, INTERPRETER = FRAME + FRAMES };

typedef struct world {
  sd_py_layout at;
  uint8_t memory[SLOTS * SLOT];
} world;

static uint64_t address_of(uint64_t slot) { return BASE + slot * SLOT; }

static void store(world *w, uint64_t slot, size_t offset, uint64_t value, size_t size) {
  size_t at = slot * SLOT + offset;
  if (at + size <= sizeof w->memory) memcpy(w->memory + at, &value, size);
}

static void point(world *w, uint64_t slot, size_t offset, uint64_t target) {
  store(w, slot, offset, address_of(target), sizeof(uint64_t));
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size) {
  const world *w = context;
  if (address < BASE || address - BASE > sizeof w->memory - size) return false;
  memcpy(out, w->memory + (address - BASE), size);
  return true;
}

static void build_code(world *w) {
  enum { COMPACT_ASCII = 1 | 8 | 16, FIRST_LINE = 7 };
  const sd_py_layout *at = &w->at;
  point(w, CODE, at->object_type, CODE_TYPE);
  point(w, CODE, at->code_name, NAME);
  point(w, CODE, at->code_file, NAME);
  point(w, CODE, at->code_lines, LINES);
  store(w, CODE, at->code_first_line, FIRST_LINE, 4);
  store(w, NAME, at->text_state, (uint64_t)COMPACT_ASCII << at->text_kind_shift, 4);
  store(w, NAME, at->text_length, 1, 8);
  store(w, NAME, at->text_ascii_data, 'f', 1);
  // One range, on the first line.
  store(w, LINES, at->bytes_size, 2, 8);
  store(w, LINES, at->bytes_data, at->minor <= 10 ? 16 : 0x87, 2);
  if (!at->free_threaded) return;
  point(w, CODE, at->code_copies, COPIES);
  store(w, COPIES, 0, 1, 8);
  store(w, COPIES, 8, address_of(CODE) + at->code_bytecode, 8);
}

static void build_thread(world *w) {
  enum { MARKER = 3 };
  const sd_py_layout *at = &w->at;
  point(w, RUNTIME, at->runtime_interpreters, INTERPRETER);
  point(w, INTERPRETER, at->interpreter_threads, THREAD);
  point(w, THREAD, at->thread_frame, at->minor == 11 || at->minor == 12 ? CFRAME : FRAME);
  point(w, CFRAME, at->cframe_frame, FRAME);
  for (uint64_t frame = FRAME; frame < FRAME + FRAMES; frame++) {
    point(w, frame, at->frame_code, CODE);
    if (at->minor >= 11)
      store(w, frame, at->frame_instruction, address_of(CODE) + at->code_bytecode, 8);
    if (frame + 1 < FRAME + FRAMES) point(w, frame, at->frame_previous, frame + 1);
    else if (at->minor == 11) store(w, frame, at->frame_is_entry, true, 1);
    else if (at->minor >= 12) store(w, frame, at->frame_owner, MARKER, 1);
  }
}

// Four bytes: a slot, an offset in it, a value, and whether that is the slot to point to.
static void damage(world *w, sd_fuzz_input *input) {
  uint64_t slot = sd_fuzz_below(input, SLOTS), offset = sd_fuzz_below(input, SLOT);
  uint64_t value = sd_fuzz_below(input, 256);
  if (sd_fuzz_flag(input)) point(w, slot, offset & ~7U, value % SLOTS);
  else store(w, slot, offset, value, 1);
}

static void require_text(const char *text) {
  SD_AUTO(json_t) *checked = json_string(text ? text : "");
  SD_FUZZ_REQUIRE(checked, "wrong-result", "a name is not UTF-8");
}

static void run(sd_fuzz_input *input) {
  size_t version = sd_fuzz_below(input, 7);
  SD_AUTO_FREE world *w = sd_alloc(1, sizeof *w);
  w->at = *sd_py_find_layout(version < 6 ? 9 + (unsigned)version : 14, version == 6);
  build_code(w);
  build_thread(w);
  size_t damages = 0;
  for (; input->size; damages++) damage(w, input);

  sd_py py = {.read = read_memory,
              .context = w,
              .layout = w->at,
              .runtime = address_of(RUNTIME),
              .code_type = address_of(CODE_TYPE)};
  SD_AUTO_PY_THREADS threads = {0};
  sd_py_read_threads(&py, &threads);
  SD_EACH(thread, &threads) {
    SD_FUZZ_REQUIRE(thread->stack.frames.count <= (thread->torn ? 0 : SD_PY_FRAMES_MAX),
                    "wrong-result", "a stack is torn or too long, and yet given");
    SD_EACH(frame, &thread->stack.frames) {
      require_text(frame->function);
      require_text(frame->file);
      SD_FUZZ_REQUIRE(frame->line >= 0, "wrong-result", "a line is negative");
    }
    sd_stack_own_frame(&thread->stack);
    sd_stack_place(&thread->stack, 3);
  }
  if (damages) return;
  const sd_stack *stack = &threads.items[0].stack;
  SD_FUZZ_REQUIRE(stack->frames.count >= FRAMES - 1 && stack->frames.items[0].line == 7,
                  "wrong-result", "an undamaged stack was not read");
}

SD_FUZZ_TARGET(.summary = "a Python interpreter's damaged memory", .run = run);
