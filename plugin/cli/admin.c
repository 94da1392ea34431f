/* forget, pause and release. */
#include "flow/admin.h"

#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

#define PAUSE_MAX (30 * DAY)

static int conclude(const struct run *run, int status, struct error *said)
{
    if (status < 0) {
        log_error("%s", said->text);
        return EXIT_TROUBLE;
    }
    text_clean(said->text);
    if (!run->dry_run && run->live)
        log_to_syslog(false, said->text);
    if (run->options->json)
        return print_json(json_pack("{ss ss sb}", "node", run->node, "message", said->text,
                                    "dry_run", run->dry_run)) < 0
                   ? EXIT_TROUBLE
                   : EXIT_FINE;
    printf("%s%s\n", said->text, run->dry_run ? " (dry run: nothing was changed)" : "");
    return EXIT_FINE;
}

int command_forget(struct run *run)
{
    struct error said;
    return conclude(run, admin_forget(run, run->options->argument, &said), &said);
}

int command_pause(struct run *run)
{
    struct error said;
    msec duration;
    const char *text = run->options->argument;
    if (parse_duration(text, &duration) < 0 || duration > PAUSE_MAX)
        return conclude(
            run, error_set(&said, "bad time '%.64s': expected up to 30d, as in 90m", text), &said);
    return conclude(run, admin_pause(run, duration, &said), &said);
}

int command_release(struct run *run)
{
    struct error said;
    return conclude(run, admin_release(run, &said), &said);
}
