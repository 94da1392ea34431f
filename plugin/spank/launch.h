/* Runs railcheck from inside a Slurm process. */
#ifndef RAILCHECK_SPANK_LAUNCH_H
#define RAILCHECK_SPANK_LAUNCH_H

/*
 * Runs the program at the path argv[0], whose command is argv[1], and copies its log lines to
 * Slurm's log. It has 7 s, or more if it asks, and is then killed. Whatever goes wrong is logged
 * here, as the caller has nothing to do about it.
 */
void launch(const char *const argv[]);

#endif
