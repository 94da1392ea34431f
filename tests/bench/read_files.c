/* The baseline for a hook: reads each file that is named on the command line once. */
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char text[4096];
        int fd = open(argv[i], O_RDONLY);
        if (fd < 0 || read(fd, text, sizeof(text)) < 0)
            return 1;
        close(fd);
    }
    return 0;
}
