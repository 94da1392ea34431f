#include "unit.h"

#include "act/slurm_text.h"
#include "base/json.h"
#include "base/text.h"

TEST(the_census_counts_our_drains_alone)
{
    char text[] = "n[1-90]\tidle\tUnknown\tnone\n"
                  "n91\tidle\t2027-01-02T10:00:00\trailcheck: resumed, with its old reason\n"
                  "n[92-93]\tallocated+drain\t2027-01-02T10:00:00\trailcheck: x\n"
                  "n94\tdown+not_responding\t2027-01-02T10:00:00\ttwo\nlines\n"
                  "n95\tidle+drain+reboot_requested\t2027-01-02T09:59:59\trailcheck: a\ttab\n"
                  "n96\tidle+powered_down\tUnknown\tnone\n";
    struct census census = {.node = "n95"};
    assert_int_equal(slurm_parse_census(text, &census, NULL), 0);
    assert_true(census.nodes == 96 && census.ours == 2 && census_rank(&census) == 0);
    assert_true(census.standing == STANDING_OURS && census.rebooting);
    assert_string_equal(census.reason, "railcheck: a tab");
    census_clear(&census);
}

TEST(a_job_is_found_among_the_tasks_of_its_array)
{
    char text[] = "42\t41_1\tN/A\tRUNNING\t1\t1\t0\tp\t(null)\t\t(null)\n"
                  "41\t41_2\tN/A\tCOMPLETING\t1\t0\t2\tp\t(null)\tn1\ta|b\n";
    struct slurm_job job;
    assert_int_equal(slurm_parse_job(text, "41", &job), 0);
    assert_string_equal(job.whole, "41_2");
    assert_true(job.batch && !job.requeueable && !job.running && !*job.reservation);
    assert_string_equal(job.features, "a|b");
    assert_int_equal(job.restarts, 2);
}

TEST(a_value_is_found_among_the_components_of_a_job)
{
    static const char *const cases[][2] = {
        {"6", ""}, {"7", ""}, {"8", "two\n2 lines"}, {"9", "last"}, {"10", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[] = "6\t\n7\t(null)\n8\ttwo\n2 lines\n9\tlast\n";
        const char *value = slurm_parse_value(text, cases[i][0]);
        if (cases[i][1])
            assert_string_equal(value, cases[i][1]);
        else
            assert_null(value);
    }
}

TEST(one_spare_does_not_replace_two_nodes)
{
    char text[256] = "n2\tp\tidle\t1\t1\t\t\nn3\tp\tidle\t1\t1\t\t\n";
    struct hostlist *placed = hostlist_parse("n[1-2]", NULL);
    struct slurm_job job = {.partitions = "p", .excluded = "n1", .features = ""};
    assert_int_equal(slurm_has_spare(text, &job, placed, "n2", NULL), 0);
    TEXT_APPEND(text, "n4\tp\tidle\t1\t1\t\t\n");
    assert_int_equal(slurm_has_spare(text, &job, placed, "n2", NULL), 1);
    hostlist_destroy(placed);
}

TEST(a_spare_must_offer_all_that_the_lost_node_does)
{
    static const struct {
        const char *spare;
        const char *features;
        int fits;
    } cases[] = {
        {"n3\tp\tallocated\t64\t900\tgpu:8\tb,a,c", "a", 1},
        {"n3\tp\tidle\t64\t500\tgpu:8\tb", "", 1},
        {"n3\tp\tidle\t64\t500\tgpu:8\tb", "a", 0},
        {"n3\tq\tidle\t64\t500\tgpu:8\ta,b", "", 0},
        {"n3\tp\tidle+drain\t64\t500\tgpu:8\ta,b", "", 0},
        {"n3\tp\tidle\t32\t500\tgpu:8\ta,b", "", 0},
        {"n3\tp\tidle\t64\t400\tgpu:8\ta,b", "", 0},
        {"n3\tp\tidle\t64\t500\t(null)\ta,b", "", 0},
        {"n3\tp\tidle+reserved\t64\t500\tgpu:8\ta,b", "", 0},
        {"n9\tp\tidle\t64\t500\tgpu:8\ta,b", "", 0},
        {"n1\tp\tidle\t64\t500\tgpu:8\ta,b", "", 0},
    };
    struct hostlist *placed = hostlist_parse("n[1-2]", NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        struct slurm_job job = {
            .partitions = "p", .excluded = "n[8-9]", .features = cases[i].features};
        TEXT_FORMAT(text, "%s\nn2\tp\tidle\t64\t500\tgpu:8\ta,b\n", cases[i].spare);
        assert_int_equal(slurm_has_spare(text, &job, placed, "n2", NULL), cases[i].fits);
    }
    hostlist_destroy(placed);
}

TEST(the_error_file_is_named_as_sbatch_names_it)
{
    /* The array task, standard error, standard output, and the file. */
    static const char *const cases[][4] = {
        {"N/A", "", "", "/w/slurm-43.out"},
        {"2", "/w/slurm-43.out", "", "/w/slurm-41_2.out"},
        {"2", "", "/l/%u/%x-%A.%3a", "/l/ann/sim-41.002"},
        {"N/A", "e%j-%N-%%j-%q%", "o", "/w/e43-n1-%j-%q%"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256];
        struct error_file file;
        TEXT_FORMAT(text, "1000\t100\tann\t43\t41\t%s\tn1\t/w\t%s\t%s\tsim\n", cases[i][0],
                    cases[i][1], cases[i][2]);
        assert_int_equal(slurm_parse_error_file(text, &file), 0);
        assert_string_equal(file.path, cases[i][3]);
        assert_true(file.user == 1000 && file.group == 100);
    }
}

TEST(every_node_is_listed_as_the_list_also_gives_neighbours)
{
    char text[] = "n1\t10.0.0.1\nn2\tn2\nn1\t10.0.0.1\n";
    json_t *addresses = slurm_parse_addresses(text);
    assert_int_equal(json_object_size(addresses), 2);
    assert_string_equal(json_text_at(addresses, "n1"), "10.0.0.1");
    json_decref(addresses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_census_counts_our_drains_alone),
        cmocka_unit_test(a_job_is_found_among_the_tasks_of_its_array),
        cmocka_unit_test(a_value_is_found_among_the_components_of_a_job),
        cmocka_unit_test(one_spare_does_not_replace_two_nodes),
        cmocka_unit_test(a_spare_must_offer_all_that_the_lost_node_does),
        cmocka_unit_test(the_error_file_is_named_as_sbatch_names_it),
        cmocka_unit_test(every_node_is_listed_as_the_list_also_gives_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
