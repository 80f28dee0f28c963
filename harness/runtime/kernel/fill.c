#include "runtime/kernel/fill.h"

// Small enough that filling never holds a second copy of a large tensor.
enum { CHUNK_BYTES = 1 << 20, BOOL_CODE = 6 };

// Gives the bits of one element, from 64 random ones.
typedef uint64_t element_maker(uint64_t random);

static uint64_t make_double(uint64_t random) {
  double real = 1 + 9 * ((double)(random >> 32) * 0x1p-32);
  uint64_t bits = 0;
  memcpy(&bits, &real, sizeof bits);
  return bits;
}

static uint64_t make_float(uint64_t random) {
  float real = 1 + 9 * ((float)(random >> 44) * 0x1p-20F);
  uint32_t bits = 0;
  memcpy(&bits, &real, sizeof bits);
  return bits;
}

// Drops 13 bits of a float's fraction and lowers the exponent's bias from 127 to 15.
static uint64_t make_half(uint64_t random) { return (make_float(random) >> 13) - (112U << 10); }
static uint64_t make_bfloat(uint64_t random) { return make_float(random) >> 16; }
static uint64_t make_integer(uint64_t random) { return 1 + ((random >> 32) * 9 >> 32); }
static uint64_t make_bool(uint64_t random) { return random >> 63; }
// 0x38 to 0x47 are ordinary numbers in every 8-bit float format, and any byte suits packed types.
static uint64_t make_byte(uint64_t random) { return 0x38 + (random >> 60); }

typedef struct recipe {
  element_maker *make;
  size_t size;
} recipe;

static recipe recipe_for(DLDataType dtype) {
  bool integer = dtype.code == kDLInt || dtype.code == kDLUInt;
  if (dtype.code == BOOL_CODE || (integer && dtype.bits == 1)) return (recipe){make_bool, 1};
  if (integer && (dtype.bits == 8 || dtype.bits == 16 || dtype.bits == 32 || dtype.bits == 64))
    return (recipe){make_integer, dtype.bits / 8U};
  if (dtype.code == kDLBfloat && dtype.bits == 16) return (recipe){make_bfloat, 2};
  int real_bits = dtype.code == kDLFloat     ? dtype.bits
                  : dtype.code == kDLComplex ? dtype.bits / 2
                                             : 0;
  switch (real_bits) {
  case 16: return (recipe){make_half, 2};
  case 32: return (recipe){make_float, 4};
  case 64: return (recipe){make_double, 8};
  default: return (recipe){make_byte, 1};
  }
}

sd_status mrt_random_fill(mrt_tensor *tensor, uint64_t seed, sd_deadline deadline, sd_error *err) {
  recipe how = recipe_for(tensor->dl.dtype);
  size_t capacity = tensor->size < CHUNK_BYTES ? tensor->size : CHUNK_BYTES;
  // Each element is stored as eight bytes, of which the next element overwrites the excess.
  SD_AUTO_FREE uint8_t *chunk = malloc(capacity + sizeof(uint64_t));
  if (!chunk) return sd_fail(err, SD_NO_MEMORY, "out of memory filling a tensor");
  for (size_t done = 0; done < tensor->size; done += capacity) {
    size_t size = tensor->size - done < capacity ? tensor->size - done : capacity;
    for (size_t at = 0; at < size; at += how.size)
      sd_store_le64(chunk + at, how.make(sd_random_next(&seed)));
    SD_TRY(mrt_buffer_write(tensor->buffer, tensor->dl.byte_offset + done, chunk, size, deadline,
                            err));
  }
  return SD_OK;
}
