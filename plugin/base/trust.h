/* Root acts on its config and its state, so no one else may be able to change them. */
#ifndef RAILCHECK_BASE_TRUST_H
#define RAILCHECK_BASE_TRUST_H

#include "base/error.h"

/*
 * For root: fails, with EPERM and the command that mends it, if another user could change the open
 * file or folder at `path`, or put another in its place. For anyone else it succeeds.
 */
int trust_check(int fd, const char *path, struct error *error);

#endif
