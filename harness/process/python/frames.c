#include "process/python/frames.h"

// Surrogates, which stand for a file name's undecodable bytes, and NUL become U+FFFD.
static size_t encode_utf8(uint32_t point, uint8_t out[4]) {
  if (!point || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) point = 0xFFFD;
  static const uint8_t lead[] = {0, 0xC0, 0xE0, 0xF0};
  size_t tail = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  for (size_t i = tail; i > 0; i--, point >>= 6) out[i] = 0x80 | (point & 0x3F);
  out[0] = (uint8_t)(lead[tail] | point);
  return tail + 1;
}

static size_t read_text(const sd_py *py, uint64_t text, char *out, size_t capacity) {
  enum { KIND = 7, COMPACT = 8, ASCII = 16 };
  const sd_py_layout *at = &py->layout;
  if (!capacity) return 0;
  *out = '\0';
  if (!text) return 0;
  uint64_t state = sd_py_load(py, text + at->text_state, sizeof(uint32_t)) >> at->text_kind_shift;
  size_t width = state & KIND;
  if (width != 1 && width != 2 && width != 4) return 0;
  // An instance of a subclass of str is not compact: it has a pointer where the characters would
  // be.
  uint64_t data = text + at->text_compact_data;
  if (!(state & COMPACT)) data = sd_py_pointer(py, data);
  else if (state & ASCII) data = text + at->text_ascii_data;
  uint64_t length = data ? sd_py_pointer(py, text + at->text_length) : 0;
  size_t size = 0;
  for (uint64_t i = 0; i < length; i++) {
    uint8_t encoded[4];
    size_t count = encode_utf8((uint32_t)sd_py_load(py, data + i * width, width), encoded);
    if (count >= capacity - size) break;
    memcpy(out + size, encoded, count);
    size += count;
  }
  out[size] = '\0';
  return size;
}

size_t sd_py_code_name(const sd_py *py, uint64_t code, char *out, size_t capacity) {
  return read_text(py, sd_py_pointer(py, code + py->layout.code_name), out, capacity);
}

size_t sd_py_code_file(const sd_py *py, uint64_t code, char *out, size_t capacity) {
  return read_text(py, sd_py_pointer(py, code + py->layout.code_file), out, capacity);
}

// A code object's line table. Each format lists ranges of bytecode, with the change of line.
typedef struct line_table {
  const sd_py *py;
  uint64_t next, left;
} line_table;

static uint8_t next_byte(line_table *table) {
  if (!table->left) return 0;
  table->left--;
  return (uint8_t)sd_py_load(table->py, table->next++, 1);
}

static int next_signed_byte(line_table *table) {
  int byte = next_byte(table);
  return byte > INT8_MAX ? byte - 256 : byte;
}

static int64_t line_in_3_9(line_table *table, int64_t line, int64_t instruction) {
  for (int64_t start = 0; table->left;) {
    start += next_byte(table);
    if (start > instruction) break;
    line += next_signed_byte(table);
  }
  return line;
}

static int64_t line_in_3_10(line_table *table, int64_t line, int64_t instruction) {
  for (int64_t end = 0; table->left;) {
    end += next_byte(table);
    int change = next_signed_byte(table);
    bool has_line = change != INT8_MIN;
    if (has_line) line += change;
    if (end > instruction) return has_line ? line : 0;
  }
  return 0;
}

// Six bits in each byte, and the sign in the lowest bit of the whole.
static int64_t next_signed_varint(line_table *table) {
  enum { DIGIT = 0x3F, MORE = 0x40, BITS_MAX = 36 };
  uint64_t value = 0;
  uint8_t byte = MORE;
  for (unsigned shift = 0; (byte & MORE) && shift < BITS_MAX; shift += 6) {
    byte = next_byte(table);
    value |= (uint64_t)(byte & DIGIT) << shift;
  }
  return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// Only the first byte of an entry has its top bit set, so the columns need no decoding.
static int64_t line_from_3_11(line_table *table, int64_t line, int64_t instruction) {
  enum { FIRST_BYTE = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
  for (int64_t end = 0; table->left;) {
    uint8_t head = next_byte(table);
    if (!(head & FIRST_BYTE)) continue;
    int form = head >> 3 & 15;
    if (form == NO_COLUMNS || form == LONG) line += next_signed_varint(table);
    else if (form >= ONE_LINE && form < NO_COLUMNS) line += form - ONE_LINE;
    end += 2 * ((head & 7) + 1);
    if (end > instruction) return form == NO_LINE ? 0 : line;
  }
  return 0;
}

static bool is_readable(const sd_py *py, uint64_t address) {
  uint8_t byte = 0;
  return !py->read || py->read(py->context, address, &byte, 1);
}

int sd_py_frame_line(const sd_py *py, const sd_py_frame *frame) {
  enum { TABLE_SIZE_MAX = 4 << 20 };
  const sd_py_layout *at = &py->layout;
  int64_t line = (int32_t)sd_py_load(py, frame->code + at->code_first_line, sizeof(int32_t));
  uint64_t bytes = sd_py_pointer(py, frame->code + at->code_lines);
  if (bytes && frame->instruction >= 0) {
    line_table table = {py, bytes + at->bytes_data, sd_py_pointer(py, bytes + at->bytes_size)};
    if (table.left > TABLE_SIZE_MAX || !is_readable(py, table.next + table.left - 1)) return 0;
    if (at->minor == 9) line = line_in_3_9(&table, line, frame->instruction);
    else if (at->minor == 10) line = line_in_3_10(&table, line, frame->instruction);
    else line = line_from_3_11(&table, line, frame->instruction);
  }
  return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
