#!/bin/sh
# For Epilog= in slurm.conf, in place of railcheck.so or beside it.
# Slurm drains the node if this script fails, so it always succeeds.
PATH=/usr/bin:/bin
(
    RAILCHECK='@SBINDIR@/railcheck'
    RAILCHECK_OPTIONS=
    RAILCHECK_LIMIT=120
    # shellcheck source=/dev/null
    [ ! -e '@SYSCONFDIR@/railcheck/hooks.env' ] || . '@SYSCONFDIR@/railcheck/hooks.env'
    # shellcheck disable=SC2086
    exec timeout -s KILL "$RAILCHECK_LIMIT" "$RAILCHECK" epilog --hook --scheduler slurm \
        --node "$SLURMD_NODENAME" --job "$SLURM_JOB_ID" --user "$SLURM_JOB_UID" \
        --nodes "$SLURM_NODELIST" $RAILCHECK_OPTIONS
)
status=$?
if [ "$status" -gt 1 ]; then
    timeout 1 logger --socket-errors=off -s -p daemon.err -t railcheck \
        "epilog failed with status $status; carrying on without it"
fi
exit 0
