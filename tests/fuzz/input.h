/* What the fuzz targets share: cutting an input into parts, and a folder for parsers of files. */
#ifndef RAILCHECK_TESTS_FUZZ_INPUT_H
#define RAILCHECK_TESTS_FUZZ_INPUT_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const uint8_t *data;
    size_t size;
};

/* Takes the next bytes, with zeros for those past the end. Returns how many there were. */
size_t input_take(struct input *input, void *bytes, size_t size);
uint8_t input_byte(struct input *input);

/* Takes all up to the next form feed. The caller frees the text, which has no room to spare. */
char *input_text(struct input *input);

/* Takes the same into a file of the scratch folder, and makes the folders above it. */
void input_file(struct input *input, const char *path);

/* The scratch folder, under $TMPDIR. It is removed at exit. */
int scratch_dir(void);

bool is_printable(const char *text);

#endif
