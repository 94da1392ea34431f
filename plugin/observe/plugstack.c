#include "observe/plugstack.h"

#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define TEXT_MAX (1 << 20)
#define PLUGIN_MAX (16 << 20)
#define FILES_MAX 256 /* which also ends a file that includes itself */
#define BLANKS " \t"

static void place_plugin(const char *name, const char *dirs, char plugin[PATH_MAX])
{
    while (*name != '/' && *dirs) {
        size_t length = strcspn(dirs, ":");
        text_format(plugin, PATH_MAX, "%.*s/%s", (int)length, dirs, name);
        if (access(plugin, F_OK) == 0)
            return;
        dirs += length + (dirs[length] == ':');
    }
    text_copy(plugin, PATH_MAX, name);
}

static void add_included(glob_t *files, const char *file, const char *pattern)
{
    char whole[PATH_MAX];
    const char *slash = *pattern == '/' ? NULL : strrchr(file, '/');
    TEXT_FORMAT(whole, "%.*s%s", slash ? (int)(slash - file) + 1 : 0, file, pattern);
    if (files->gl_pathc < FILES_MAX)
        glob(whole, GLOB_APPEND, NULL, files);
}

static bool read_line(char *line, const char *dirs, glob_t *files, struct plugstack_entry *entry)
{
    char *rest;
    line[strcspn(line, "#")] = '\0';
    const char *kind = strtok_r(line, BLANKS, &rest);
    const char *path = kind ? strtok_r(NULL, BLANKS, &rest) : NULL;
    if (!path)
        return false;
    if (strcmp(kind, "include") == 0)
        add_included(files, entry->file, path);
    entry->required = strcmp(kind, "required") == 0;
    if ((!entry->required && strcmp(kind, "optional") != 0) ||
        !text_starts(basename(path), "railcheck"))
        return false;
    place_plugin(path, dirs, entry->plugin);
    TEXT_COPY(entry->arguments, rest);
    return true;
}

bool plugstack_find(const char *path, const char *plugin_dirs, struct plugstack_entry *entry)
{
    glob_t files = {0};
    bool found = false;
    glob(path, GLOB_NOCHECK, NULL, &files);
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        TEXT_COPY(entry->file, files.gl_pathv[i]);
        char *text = file_load(AT_FDCWD, entry->file, TEXT_MAX, NULL);
        for (char *rest = text; !found && rest;)
            found = read_line(strsep(&rest, "\n"), plugin_dirs, &files, entry);
        free(text);
    }
    globfree(&files);
    return found;
}

struct image {
    char *bytes;
    size_t size;
};

static bool take(const struct image *image, uint64_t offset, void *part, size_t size)
{
    if (offset > image->size || size > image->size - offset)
        return false;
    memcpy(part, image->bytes + offset, size);
    return true;
}

static bool take_section(const struct image *image, size_t index, ElfW(Shdr) * section)
{
    ElfW(Ehdr) header;
    return take(image, 0, &header, sizeof(header)) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && index < header.e_shnum &&
           take(image, header.e_shoff + index * sizeof(*section), section, sizeof(*section));
}

static bool take_version(const struct image *image, const ElfW(Shdr) * symbols, uint32_t *version)
{
    static const char wanted[] = "plugin_version";
    char name[sizeof(wanted)];
    ElfW(Shdr) names, home;
    ElfW(Sym) symbol;
    if (!take_section(image, symbols->sh_link, &names))
        return false;
    for (size_t at = 0;
         at < symbols->sh_size && take(image, symbols->sh_offset + at, &symbol, sizeof(symbol));
         at += sizeof(symbol))
        if (take(image, names.sh_offset + symbol.st_name, name, sizeof(name)) &&
            memcmp(name, wanted, sizeof(name)) == 0)
            return take_section(image, symbol.st_shndx, &home) &&
                   take(image, home.sh_offset + symbol.st_value - home.sh_addr, version,
                        sizeof(*version));
    return false;
}

/* dlopen() would not do: the plugin needs Slurm's symbols. */
int plugstack_release_of(const char *plugin, struct error *error)
{
    struct image image;
    if (!(image.bytes = file_load(AT_FDCWD, plugin, PLUGIN_MAX, &image.size)))
        return error_set(error, "cannot read %s: %m", plugin);
    ElfW(Shdr) section;
    uint32_t version;
    bool found = false;
    for (size_t i = 0; !found && take_section(&image, i, &section); i++)
        found = section.sh_type == SHT_DYNSYM && take_version(&image, &section, &version);
    free(image.bytes);
    return found ? (int)(version >> 8 & 0xffff) : error_set(error, "%s is no Slurm plugin", plugin);
}
