#include "input.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static char scratch[PATH_MAX];

size_t input_take(struct input *input, void *bytes, size_t size)
{
    size_t taken = MIN(size, input->size);
    memset(bytes, 0, size);
    memcpy(bytes, input->data, taken);
    input->data += taken;
    input->size -= taken;
    return taken;
}

uint8_t input_byte(struct input *input)
{
    uint8_t byte;
    input_take(input, &byte, 1);
    return byte;
}

static struct input next_part(struct input *input)
{
    const uint8_t *end = memchr(input->data, '\f', input->size);
    struct input part = {input->data, end ? (size_t)(end - input->data) : input->size};
    input->data += part.size + (end != NULL);
    input->size -= part.size + (end != NULL);
    return part;
}

char *input_text(struct input *input)
{
    struct input part = next_part(input);
    char *text = strndup((const char *)part.data, part.size);
    assert(text);
    return text;
}

void input_file(struct input *input, const char *path)
{
    int fd = openat(scratch_dir(), path, O_WRONLY | O_CREAT, 0600);
    for (const char *slash = path; fd < 0 && (slash = strchr(slash + 1, '/'));) {
        char folder[PATH_MAX];
        TEXT_FORMAT(folder, "%.*s", (int)(slash - path), path);
        mkdirat(scratch_dir(), folder, 0700);
        fd = openat(scratch_dir(), path, O_WRONLY | O_CREAT, 0600);
    }
    struct input part = next_part(input);
    if (file_write_all(fd, part.data, part.size) < 0 || ftruncate(fd, (off_t)part.size) < 0)
        abort();
    close(fd);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int scratch_dir(void)
{
    static int dir = -1;
    if (dir < 0) {
        const char *parent = getenv("TMPDIR");
        TEXT_FORMAT(scratch, "%s/railcheck-fuzz-XXXXXX", parent ? parent : "/tmp");
        if (!mkdtemp(scratch) || (dir = file_open_dir(AT_FDCWD, scratch)) < 0)
            abort();
        atexit(remove_scratch);
    }
    return dir;
}

bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}
