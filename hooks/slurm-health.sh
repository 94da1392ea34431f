#!/bin/sh
# For HealthCheckProgram= in slurm.conf: checks the node between jobs, and resumes it.
# railcheck drains and resumes by itself, so the script always succeeds.
PATH=/usr/bin:/bin
(
    RAILCHECK='@SBINDIR@/railcheck'
    RAILCHECK_OPTIONS=
    RAILCHECK_LIMIT=55
    # shellcheck source=/dev/null
    [ ! -e '@SYSCONFDIR@/railcheck/hooks.env' ] || . '@SYSCONFDIR@/railcheck/hooks.env'
    # shellcheck disable=SC2086
    exec timeout -s KILL "$RAILCHECK_LIMIT" "$RAILCHECK" health --hook --scheduler slurm \
        --node "$SLURMD_NODENAME" $RAILCHECK_OPTIONS
)
status=$?
if [ "$status" -gt 1 ]; then
    timeout 1 logger --socket-errors=off -s -p daemon.err -t railcheck \
        "health failed with status $status; carrying on without it"
fi
exit 0
