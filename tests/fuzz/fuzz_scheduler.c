/* What sinfo, squeue and pbsnodes print. The first byte picks the command. */
#include <stdlib.h>
#include <string.h>

#include "act/pbs_nodes.h"
#include "act/slurm_text.h"
#include "input.h"

static void use_census(struct census *census)
{
    assert(census_rank(census) <= census->ours && is_printable(census->reason));
    census_cap(census, (struct share){10, true});
    census_clear(census);
}

static void try_census(char *text, const char *more)
{
    struct census census = {.node = more};
    slurm_parse_census(text, &census, &(struct error){""});
    use_census(&census);
}

static void try_addresses(char *text, const char *more)
{
    (void)more;
    json_decref(slurm_parse_addresses(text));
}

static void try_job(char *text, const char *more)
{
    struct slurm_job job;
    struct hostlist *placed = hostlist_parse("n[1-2]", NULL);
    if (slurm_parse_job(text, "41", &job) == 0) {
        job.excluded = job.required; /* any list from squeue will do */
        slurm_has_spare(more, &job, placed, "n2", &(struct error){""});
    }
    hostlist_destroy(placed);
}

static void try_error_file(char *text, const char *more)
{
    struct error_file file;
    (void)more;
    if (slurm_parse_error_file(text, &file) == 0)
        assert(strnlen(file.path, sizeof(file.path)) < sizeof(file.path));
}

static void try_pbs(char *text, const char *more)
{
    struct census census = {.node = more};
    struct error error;
    char name[HOST_SIZE];
    json_t *hosts = pbs_parse_hosts(text, &error);
    if (hosts)
        pbs_count_hosts(hosts, &census, &error);
    pbs_find_host(hosts, pbs_short_name(more, name));
    use_census(&census);
    json_decref(hosts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const tries[])(char *, const char *) = {try_census, try_addresses, try_job,
                                                          try_error_file, try_pbs};
    struct input input = {data, size};
    size_t choice = input_byte(&input) % COUNT_OF(tries);
    char *text = input_text(&input);
    char *more = input_text(&input);
    tries[choice](text, more);
    free(text);
    free(more);
    return 0;
}
