/* A result, live or from the history, as text for a person. */
#ifndef RAILCHECK_CLI_RENDER_H
#define RAILCHECK_CLI_RENDER_H

#include <jansson.h>

/* Prints the table of ports, the findings and the verdict. */
void render_result(const json_t *result);

/* Prints an array of findings, each with its advice. */
void render_findings(const json_t *findings);

#endif
