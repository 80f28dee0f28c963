// unwind.h: one step from a call to its caller, in our own process, for the shim.
#pragma once

#include "process/arch/x86_64/shim.h"

typedef struct shim_frame {
  const uintptr_t *return_at; // the stack that its function uses lies just above
  uintptr_t fp;
} shim_frame;

static inline shim_frame shim_frame_of(shim_caller caller) {
  return (shim_frame){&caller[SHIM_RETURN_ADDRESS], caller[SHIM_SAVED_FP]};
}

// A row of the unwind tables, packed into SHIM_STEP_BITS. 0 ends the walk.
enum { SHIM_STEP_BITS = 38 };
typedef union shim_step {
  struct {
    uint64_t size_words : 22; // from the base register to the caller's stack
    uint64_t fp_words : 15;   // how far below that the frame pointer is saved; 0 if it is not
    uint64_t based_on_fp : 1;
  };
  uint64_t bits;
} shim_step;

// Where the stack of this frame's function ends, or 0. Nothing is read.
static inline uintptr_t shim_frame_end(shim_frame frame, shim_step step) {
  const uintptr_t word = sizeof(uintptr_t), sp = (uintptr_t)(frame.return_at + 1);
  uintptr_t end = (step.based_on_fp ? frame.fp : sp) + (uintptr_t)step.size_words * word;
  return step.size_words && end >= sp + word && end % word == 0 ? end : 0;
}

// Reads the stack up to `end`.
static inline shim_frame shim_frame_caller(shim_frame frame, shim_step step, uintptr_t end) {
  const uintptr_t *saved_fp = (const uintptr_t *)end - step.fp_words;
  bool is_saved = step.fp_words && saved_fp > frame.return_at;
  return (shim_frame){(const uintptr_t *)end - 1, is_saved ? *saved_fp : frame.fp};
}

// libgcc's frozen interface to one row of the unwind tables; it has no public header. The shim
// links a private copy, which knows no frames registered by a JIT and therefore takes no lock.
enum { SHIM_DWARF_FP = 6, SHIM_DWARF_SP = 7, SHIM_DWARF_RETURN = 16, SHIM_DWARF_REGISTERS = 18 };
typedef struct shim_unwind_row {
  void *cfa, *exception;
  long cfa_offset, arguments_size;
  long offsets[SHIM_DWARF_REGISTERS];
  unsigned short cfa_register, return_column;
  char how_saved[SHIM_DWARF_REGISTERS];
} shim_unwind_row;
// NOLINTNEXTLINE(bugprone-reserved-identifier)
shim_unwind_row *__frame_state_for(void *address, shim_unwind_row *row);

static inline shim_step shim_learn_step(uintptr_t call) {
  enum { SAVED_AT_OFFSET = 1, SIZE_MAX_WORDS = (1 << 22) - 1, FP_MAX_WORDS = (1 << 15) - 1 };
  const long word = sizeof(uintptr_t);
  shim_step step = {.bits = 0};
  shim_unwind_row row;
  if (!__frame_state_for((void *)call, &row)) return step;
  bool usual = row.how_saved[SHIM_DWARF_RETURN] == SAVED_AT_OFFSET &&
               row.offsets[SHIM_DWARF_RETURN] == -word &&
               (row.cfa_register == SHIM_DWARF_SP || row.cfa_register == SHIM_DWARF_FP) &&
               row.cfa_offset > 0 && row.cfa_offset / word <= SIZE_MAX_WORDS;
  long fp_words =
      row.how_saved[SHIM_DWARF_FP] == SAVED_AT_OFFSET ? -row.offsets[SHIM_DWARF_FP] / word : 0;
  if (!usual || fp_words < 0 || fp_words > FP_MAX_WORDS) return step;
  step.size_words = (uint64_t)(row.cfa_offset / word) & SIZE_MAX_WORDS;
  step.fp_words = (uint64_t)fp_words & FP_MAX_WORDS;
  step.based_on_fp = row.cfa_register == SHIM_DWARF_FP;
  return step;
}
