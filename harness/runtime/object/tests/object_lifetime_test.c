#include "runtime/object/census.h"
#include "runtime/object/containers.h"
#include "runtime/object/failure.h"
#include "testing/test.h"

#include <pthread.h>

static char destroyed[16];
static void note(char letter) { destroyed[strlen(destroyed)] = letter; }

static void destroy_base(mrt_object *object) { note('b'); }
static void destroy_derived(mrt_object *object) { note('d'); }
static const mrt_type base_type = {"base", NULL, destroy_base};
static const mrt_type derived_type = {"derived", &base_type, destroy_derived};

static mrt_object *fresh(const mrt_type *type) {
  mrt_census_start();
  memset(destroyed, 0, sizeof destroyed);
  return mrt_object_new(type, sizeof(mrt_object));
}

SD_TEST(the_last_release_destroys_the_derived_part_first) {
  mrt_object *object = fresh(&derived_type);
  sd_expect(mrt_retain(object) == object);
  mrt_release(object);
  sd_expect_text(destroyed, "");
  mrt_release(object);
  sd_expect_text(destroyed, "db");
}

SD_TEST(casts_go_up_the_hierarchy_only) {
  MRT_AUTO mrt_object *base = fresh(&base_type);
  MRT_AUTO mrt_object *derived = fresh(&derived_type);
  sd_expect(mrt_cast(derived, &base_type) == derived);
  sd_expect(mrt_cast(base, &derived_type) == NULL);
  sd_expect(MRT_CAST(mrt_array, derived) == NULL);
  sd_expect(mrt_cast(NULL, &base_type) == NULL);
}

SD_TEST(the_census_counts_a_type_with_its_descendants) {
  MRT_AUTO mrt_object *base = fresh(&base_type);
  mrt_object *derived = fresh(&derived_type);
  sd_expect_int(mrt_census_count(&base_type), 2);
  sd_expect_int(mrt_census_count(&derived_type), 1);
  mrt_release(derived);
  sd_expect_int(mrt_census_count(NULL), 1);
  char text[64] = "";
  FILE *out = fmemopen(text, sizeof text, "w");
  mrt_census_print(out);
  fclose(out);
  sd_expect_text(text, "       1 base\n");
}

static void *share_often(void *object) {
  for (int i = 0; i < 20000; i++) mrt_release(mrt_retain(object));
  mrt_release(object);
  return NULL;
}

SD_TEST(threads_that_share_an_object_destroy_it_once) {
  mrt_object *object = fresh(&base_type);
  pthread_t threads[4];
  for (size_t i = 0; i < SD_COUNT(threads); i++)
    pthread_create(&threads[i], NULL, share_often, mrt_retain(object));
  mrt_release(object);
  for (size_t i = 0; i < SD_COUNT(threads); i++) pthread_join(threads[i], NULL);
  sd_expect_text(destroyed, "b");
}

static void try_to_revive(mrt_object *object) { note(mrt_retain_if_alive(object) ? 'y' : 'n'); }

SD_TEST(a_dying_object_cannot_be_revived) {
  static const mrt_type reviving_type = {"reviving", NULL, try_to_revive};
  mrt_object *object = fresh(&reviving_type);
  sd_expect(mrt_retain_if_alive(object) == object);
  mrt_release(object);
  mrt_release(object);
  sd_expect_text(destroyed, "n");
}

SD_TEST(an_array_owns_its_items) {
  sd_error err;
  mrt_object *item = fresh(&base_type);
  char text[] = "borrowed";
  const mrt_value values[] = {mrt_object_value(item), mrt_text_value(text)};
  MRT_AUTO mrt_array *array = NULL;
  sd_require_ok(mrt_array_from(values, SD_COUNT(values), &array, &err), &err);
  mrt_release(item);
  text[0] = 'X';
  sd_expect_text(mrt_value_text(array->items[1]), "borrowed");

  sd_expect_ok(mrt_array_set(array, 0, array->items[0], &err), &err);
  sd_expect_text(destroyed, "");
  sd_expect_ok(mrt_array_set(array, 0, mrt_int_value(1), &err), &err);
  sd_expect_text(destroyed, "b");
  sd_expect_status(mrt_array_set(array, 2, mrt_int_value(1), &err), SD_INVALID);
  for (int i = 0; i < 100; i++) sd_require_ok(mrt_array_push(array, array->items[1], &err), &err);
  sd_expect_text(mrt_value_text(array->items[101]), "borrowed");
}

SD_TEST(a_caught_failure_holds_its_frames_until_it_is_forgotten) {
  sd_error err;
  mrt_object *variable = fresh(&base_type);
  mrt_frame *outer = NULL;
  mrt_frame *inner = NULL;
  sd_require_ok(mrt_frame_new(NULL, &outer, &err, "round %d", 3), &err);
  sd_require_ok(mrt_frame_new(outer, &inner, &err, "trying"), &err);
  sd_require_ok(mrt_array_push(inner->variables, mrt_object_value(variable), &err), &err);
  sd_require_ok(mrt_frame_catch(outer, inner, &(sd_error){SD_FAILED, 0, "no"}, &err), &err);
  mrt_release(variable);
  mrt_release(inner);
  mrt_failure_describe(outer->caught, &err);
  sd_expect_text(err.message, "no\n  while trying with base\n  while round 3");
  sd_expect_text(destroyed, "");
  mrt_frame_forget(outer);
  mrt_release(outer);
  sd_expect_int(mrt_census_count(NULL), 0);
}
