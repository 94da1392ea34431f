#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "flow/serve.h"
#include "probe/responder.h"

static int serve(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    const struct config *config = &run->config;
    struct host host = serve_host(run);
    if (options->detach && options->stop)
        return error_set(error, "give --detach or --stop, not both");
    if (options->detach && !config->spawn) {
        if (!options->hook)
            log_warning(
                "started nothing, as spawn = no: run 'systemctl start railcheck-responder'");
        return 0;
    }
    if (geteuid() != 0)
        return error_set(error, "only root can start or stop the responder");
    /* With spawn = no, one in the foreground belongs to the site's service manager. */
    if (options->stop)
        return config->spawn || responder_status(config).detached ? responder_stop(config, error)
                                                                  : 0;
    return options->detach ? responder_detach(&host, error) : responder_run(&host, error);
}

int command_serve(struct run *run)
{
    struct error error;
    if (serve(run, &error) == 0)
        return EXIT_FINE;
    log_error("%s", error.text);
    return EXIT_TROUBLE;
}
