/* check, prolog, epilog and health. */

#include "flow/hook.h"
#include "cli/commands.h"
#include "cli/metrics.h"
#include "cli/output.h"
#include "cli/render.h"

int command_hook(struct run *run)
{
    json_t *result = hook_run(run);
    if (run->event != EVENT_CHECK && run->config.metrics_file[0])
        metrics_write(run, result);
    int status = run->stop_job || findings_drain(&run->findings) ? EXIT_VERDICT : EXIT_FINE;
    if (run->options->json)
        return print_json(result) < 0 ? EXIT_TROUBLE : status;
    if (!run->options->hook)
        render_result(result);
    json_decref(result);
    return status;
}
