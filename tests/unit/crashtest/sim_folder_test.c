/* Subfolders of the simulated disk. */
#include "tests/unit/support/log_rig.h"

enum { SEEDS = 200 };

static struct sim_place at(struct sim_inode *parent, const char *name) {
    return (struct sim_place){parent, name};
}

static struct sim_inode *make_folder(struct sim_folder *f, struct sim_place place) {
    struct sim_inode *folder = sim_folder_create_at(f, place);
    folder->mode = S_IFDIR;
    return folder;
}

static size_t name_count(const struct sim_folder *f) {
    return ARRAY_COUNT(&f->entries, struct sim_entry);
}

static void sync_keeps_that_folder_and_the_way_to_it_and_no_more(void **state) {
    (void)state;
    bool has_lost_other = false;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sim_folder f = {0};
        struct sim_inode *a = make_folder(&f, at(NULL, "a")), *b = make_folder(&f, at(a, "b"));
        sim_folder_create_at(&f, at(a, "other"));
        struct sim_inode *file = sim_folder_create_at(&f, at(NULL, "new"));
        sim_folder_move_at(&f, file, at(NULL, "new"), at(b, "file"));
        sim_folder_sync_at(&f, b);
        sim_folder_cut_power(&f, &(struct random){seed});
        assert_ptr_equal(sim_folder_find_at(&f, at(b, "file")), file);
        assert_null(sim_folder_find(&f, "new"));
        has_lost_other |= !sim_folder_find_at(&f, at(a, "other"));
        sim_folder_free(&f);
    }
    assert_true(has_lost_other);
}

static void lost_folder_takes_its_files_along(void **state) {
    (void)state;
    bool has_lost_folder = false;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sim_folder f = {0};
        sim_folder_create_at(&f, at(make_folder(&f, at(NULL, "a")), "file"));
        sim_folder_cut_power(&f, &(struct random){seed});
        bool is_lost = !sim_folder_find(&f, "a");
        assert_int_equal(is_lost, name_count(&f) == 0);
        has_lost_folder |= is_lost;
        sim_folder_free(&f);
    }
    assert_true(has_lost_folder);
}

static void folder_never_has_two_names(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sim_folder f = {0};
        struct sim_inode *folder = make_folder(&f, at(NULL, "a"));
        sim_folder_sync(&f);
        sim_folder_move(&f, folder, "a", "b");
        sim_folder_move(&f, folder, "b", "c");
        sim_folder_cut_power(&f, &(struct random){seed});
        assert_int_equal(name_count(&f), 1);
        sim_folder_free(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sync_keeps_that_folder_and_the_way_to_it_and_no_more),
        cmocka_unit_test(lost_folder_takes_its_files_along),
        cmocka_unit_test(folder_never_has_two_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
