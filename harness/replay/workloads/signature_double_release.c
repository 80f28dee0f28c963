// Builds nodes of a small expression language through constructors that are found by name.
#include "replay/workloads/workload.h"
#include "runtime/object/registry.h"

typedef struct literal {
  mrt_object object;
  int64_t value;
} literal;

typedef struct block {
  mrt_object object;
  literal *predicate;
} block;

static void block_destroy(mrt_object *object) { mrt_release(((block *)object)->predicate); }

static const mrt_type literal_type = {.name = "literal"};
static const mrt_type integer_type = {.name = "integer", .parent = &literal_type};
static const mrt_type boolean_type = {.name = "boolean", .parent = &literal_type};
static const mrt_type block_type = {.name = "block", .destroy = block_destroy};

static literal *literal_new(const mrt_type *type, int64_t value) {
  literal *made = mrt_object_new(type, sizeof *made);
  if (made) made->value = value;
  return made;
}

// Consumes `predicate`.
static sd_status block_new(literal *predicate, mrt_value *result, sd_error *err) {
  block *made = predicate ? mrt_object_new(&block_type, sizeof *made) : NULL;
  if (!made) {
    mrt_release(predicate);
    return sd_fail(err, SD_NO_MEMORY, "out of memory making a block");
  }
  made->predicate = predicate;
  *result = mrt_object_value(made);
  return SD_OK;
}

static sd_status make_plain_block(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return block_new(literal_new(&boolean_type, true), result, err);
}

static sd_status make_guarded_block(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  literal *predicate = (literal *)call->args[0].object;
  if (mrt_is_a(predicate, &integer_type)) {
    literal *truth = literal_new(&boolean_type, predicate->value != 0);
    mrt_release(predicate);
    predicate = truth;
  }
  return block_new(predicate, result, err);
}

static sd_status guard_with_integer(int64_t value, mrt_value *result, sd_error *err) {
  literal *predicate = literal_new(&integer_type, value);
  mrt_value argument = mrt_object_value(predicate);
  sd_status status =
      mrt_registry_call("ir.GuardedBlock", &argument, 1, SD_NO_DEADLINE, result, err);
  mrt_release(predicate);
  return status;
}

static sd_status print_block(mrt_value value, sd_error *err) {
  const block *node = MRT_VALUE_AS(block, value);
  if (!node) return sd_fail(err, SD_FAILED, "the constructor did not return a block");
  printf("block if %s %jd\n", node->predicate->object.type->name, (intmax_t)node->predicate->value);
  return SD_OK;
}

static sd_status build_blocks(const sd_arguments *arguments, sd_error *err) {
  static const mrt_signature plain = {"ir.Block"};
  static const mrt_signature guarded = {"ir.GuardedBlock",
                                        {{"predicate", MRT_OBJECT, &literal_type, MRT_CONSUMED}}};
  SD_TRY(mrt_register_typed(&plain, make_plain_block, NULL, err));
  SD_TRY(mrt_register_typed(&guarded, make_guarded_block, NULL, err));

  MRT_AUTO_VALUE mrt_value first = {0};
  SD_TRY(mrt_registry_call("ir.Block", NULL, 0, SD_NO_DEADLINE, &first, err));
  SD_TRY(print_block(first, err));
  MRT_AUTO_VALUE mrt_value second = {0};
  SD_TRY(guard_with_integer(1, &second, err));
  SD_TRY(print_block(second, err));
  mrt_registry_clear();
  return SD_OK;
}

MRT_WORKLOAD("signature-double-release",
             "Call a registered constructor that replaces the argument it consumes", build_blocks,
             NULL)
