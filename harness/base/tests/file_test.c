#include "base/file.h"

#include <sys/stat.h>

#include "testing/test.h"

SD_TEST(replaces_a_file_and_leaves_no_draft) {
  char path[PATH_MAX];
  sd_error err;
  sd_require_ok(sd_path(path, &err, "%s/file", sd_test_dir()), &err);
  sd_expect_ok(sd_check_writable(path, &err), &err);
  sd_expect_ok(sd_write_file(path, sd_bytes_of("the first"), &err), &err);
  sd_expect_ok(sd_write_file(path, sd_bytes_of("second"), &err), &err);
  SD_AUTO_BUFFER text = {0};
  sd_expect_ok(sd_read_file(path, 6, &text, &err), &err);
  sd_expect_text(sd_buffer_text(&text), "second");
  sd_expect_status(sd_read_file(path, 5, &text, &err), SD_LIMIT);
  sd_expect(unlink(path) == 0 && rmdir(sd_test_dir()) == 0);
}

SD_TEST(refuses_a_path_that_cannot_be_written) {
  char path[PATH_MAX];
  sd_error err;
  sd_require_ok(sd_path(path, &err, "%s/absent/file", sd_test_dir()), &err);
  sd_expect_status(sd_check_writable(path, &err), SD_NOT_FOUND);
  sd_expect_status(sd_check_writable(sd_test_dir(), &err), SD_INVALID);
}

SD_TEST(removing_a_tree_follows_no_link) {
  char kept[PATH_MAX], tree[PATH_MAX], link[PATH_MAX];
  sd_error err;
  sd_require_ok(sd_path(kept, &err, "%s/kept/inner", sd_test_dir()), &err);
  sd_require_ok(sd_path(tree, &err, "%s/tree", sd_test_dir()), &err);
  sd_require_ok(sd_path(link, &err, "%s/link", tree), &err);
  sd_require_ok(sd_make_dirs(kept, &err), &err);
  sd_require_ok(sd_make_dirs(tree, &err), &err);
  sd_require(symlink("../kept", link) == 0);
  sd_expect(sd_remove_tree(tree));
  sd_expect(access(kept, F_OK) == 0);
}
