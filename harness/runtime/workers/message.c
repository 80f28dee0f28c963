#include "runtime/workers/message.h"

#include "runtime/wire/cursor.h"

typedef enum value_tag {
  TAG_NULL,
  TAG_INT,
  TAG_BOOL,
  TAG_FLOAT,
  TAG_DTYPE,
  TAG_DEVICE,
  TAG_STRING,
  TAG_BLOB,
  TAG_ARRAY,
} value_tag;

void mrt_message_encode_head(const mrt_message *message, uint8_t out[MRT_MESSAGE_HEAD]) {
  sd_store_le32(out, (uint32_t)message->body.size);
  sd_store_le32(out + 4, message->kind);
  sd_store_le32(out + 8, message->slot);
  sd_store_le64(out + 12, (uint64_t)message->number);
}

void mrt_message_encode(const mrt_message *message, sd_buffer *out) {
  uint8_t head[MRT_MESSAGE_HEAD];
  mrt_message_encode_head(message, head);
  sd_buffer_append(out, head, sizeof head);
  sd_buffer_append(out, message->body.data, message->body.size);
}

sd_status mrt_message_decode(sd_bytes in, mrt_message *out, sd_error *err) {
  if (in.size < MRT_MESSAGE_HEAD) return SD_NEED_MORE;
  wire_cursor cursor = {.rest = in};
  uint32_t size = wire_take32(&cursor);
  uint32_t kind = wire_take32(&cursor);
  if (size > MRT_MESSAGE_BODY_MAX)
    return sd_fail(err, SD_PROTOCOL, "a message has %u bytes, and the limit is %d", size,
                   MRT_MESSAGE_BODY_MAX);
  if (kind >= MRT_MESSAGE_KINDS) return sd_fail(err, SD_PROTOCOL, "unknown message %u", kind);
  out->kind = (mrt_message_kind)kind;
  out->slot = wire_take32(&cursor);
  out->number = (int64_t)wire_take64(&cursor);
  out->body = wire_take(&cursor, size);
  return cursor.overrun ? SD_NEED_MORE : SD_OK;
}

sd_status mrt_inbox_add(mrt_inbox *inbox, sd_bytes bytes, sd_error *err) {
  if (inbox->taken) sd_buffer_consume(&inbox->bytes, inbox->taken);
  inbox->taken = 0;
  sd_buffer_append(&inbox->bytes, bytes.data, bytes.size);
  return sd_buffer_check(&inbox->bytes, err);
}

sd_status mrt_inbox_next(mrt_inbox *inbox, mrt_message *out, sd_error *err) {
  if (inbox->taken == inbox->bytes.size) return SD_NEED_MORE;
  sd_bytes rest = {inbox->bytes.data + inbox->taken, inbox->bytes.size - inbox->taken};
  SD_TRY(mrt_message_decode(rest, out, err));
  inbox->taken += MRT_MESSAGE_HEAD + out->body.size;
  return SD_OK;
}

void mrt_inbox_free(mrt_inbox *inbox) {
  sd_buffer_free(&inbox->bytes);
  *inbox = (mrt_inbox){0};
}

// Every value starts with a tag and a word: the scalar itself, a size or a count.
static sd_status put_head(sd_buffer *out, value_tag tag, uint64_t word, sd_error *err) {
  wire_put32(out, tag);
  wire_put64(out, word);
  if (out->size > MRT_MESSAGE_BODY_MAX ||
      ((tag == TAG_STRING || tag == TAG_BLOB) && word > MRT_MESSAGE_BODY_MAX - out->size))
    return sd_fail(err, SD_LIMIT, "more than %d bytes cannot pass to or from a worker",
                   MRT_MESSAGE_BODY_MAX);
  return sd_buffer_check(out, err);
}

static sd_status put_bytes(sd_buffer *out, value_tag tag, sd_bytes bytes, sd_error *err) {
  SD_TRY(put_head(out, tag, bytes.size, err));
  sd_buffer_append(out, bytes.data, bytes.size);
  return sd_buffer_check(out, err);
}

static sd_status put_value(mrt_value value, int depth, sd_buffer *out, sd_error *err) {
  uint64_t word = 0;
  switch (value.kind) {
  case MRT_NULL: return put_head(out, TAG_NULL, 0, err);
  case MRT_INT: return put_head(out, TAG_INT, (uint64_t)value.integer, err);
  case MRT_BOOL: return put_head(out, TAG_BOOL, value.integer != 0, err);
  case MRT_FLOAT:
    memcpy(&word, &value.real, sizeof value.real);
    return put_head(out, TAG_FLOAT, word, err);
  case MRT_DTYPE:
    memcpy(&word, &value.dtype, sizeof value.dtype);
    return put_head(out, TAG_DTYPE, word, err);
  case MRT_DEVICE:
    memcpy(&word, &value.device, sizeof value.device);
    return put_head(out, TAG_DEVICE, word, err);
  case MRT_TEXT: return put_bytes(out, TAG_STRING, sd_bytes_of(value.text), err);
  default: break;
  }
  sd_bytes bytes;
  if (mrt_value_bytes(value, &bytes))
    return put_bytes(out, MRT_VALUE_AS(mrt_string, value) ? TAG_STRING : TAG_BLOB, bytes, err);
  const mrt_array *array = MRT_VALUE_AS(mrt_array, value);
  if (!array)
    return sd_fail(err, SD_INVALID, "a value of type %s cannot pass to or from a worker",
                   mrt_value_type_name(value));
  if (depth == MRT_NESTING_MAX)
    return sd_fail(err, SD_LIMIT, "arrays are nested more than %d deep", MRT_NESTING_MAX);
  SD_TRY(put_head(out, TAG_ARRAY, array->count, err));
  for (size_t i = 0; i < array->count; i++) SD_TRY(put_value(array->items[i], depth + 1, out, err));
  return SD_OK;
}

sd_status mrt_value_encode(mrt_value value, sd_buffer *out, sd_error *err) {
  return put_value(value, 0, out, err);
}

static sd_status own_object(void *object, mrt_value *out, sd_error *err) {
  *out = mrt_object_value(object);
  return object ? SD_OK : sd_fail(err, SD_NO_MEMORY, "out of memory decoding a value");
}

// What *out holds after a failure is still the caller's to clear.
static sd_status take_value(wire_cursor *cursor, int depth, mrt_value *out, sd_error *err) {
  uint32_t tag = wire_take32(cursor);
  uint64_t word = wire_take64(cursor);
  sd_bytes bytes = wire_take(cursor, tag == TAG_STRING || tag == TAG_BLOB ? word : 0);
  if (cursor->overrun) return sd_fail(err, SD_PROTOCOL, "a value is cut short");
  switch (tag) {
  case TAG_NULL: return SD_OK;
  case TAG_INT: *out = mrt_int_value((int64_t)word); return SD_OK;
  case TAG_BOOL: *out = mrt_bool_value(word != 0); return SD_OK;
  case TAG_FLOAT:
  case TAG_DTYPE:
  case TAG_DEVICE:
    out->kind = tag == TAG_FLOAT ? MRT_FLOAT : tag == TAG_DTYPE ? MRT_DTYPE : MRT_DEVICE;
    out->integer = (int64_t)word; // the union's members share these bytes
    return SD_OK;
  case TAG_STRING:
    return own_object(mrt_string_new((const char *)bytes.data, bytes.size), out, err);
  case TAG_BLOB: return own_object(mrt_blob_new(bytes.data, bytes.size), out, err);
  case TAG_ARRAY: break;
  default: return sd_fail(err, SD_PROTOCOL, "a value has the unknown tag %u", tag);
  }
  if (depth == MRT_NESTING_MAX) return sd_fail(err, SD_PROTOCOL, "arrays are nested too deep");
  mrt_array *array = mrt_array_new();
  SD_TRY(own_object(array, out, err));
  for (uint64_t i = 0; i < word; i++) {
    MRT_AUTO_VALUE mrt_value item = {0};
    SD_TRY(take_value(cursor, depth + 1, &item, err));
    SD_TRY(mrt_array_push(array, item, err));
  }
  return SD_OK;
}

sd_status mrt_value_decode(sd_bytes in, mrt_value *out, sd_error *err) {
  *out = mrt_null_value();
  wire_cursor cursor = {.rest = in};
  sd_status status = take_value(&cursor, 0, out, err);
  if (status == SD_OK && cursor.rest.size)
    status = sd_fail(err, SD_PROTOCOL, "%zu bytes follow a value", cursor.rest.size);
  if (status != SD_OK) mrt_value_clear(out);
  return status;
}
