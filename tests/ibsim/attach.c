/* Attaches to the simulator and leaves: the least that any program can cost there. */
#include <infiniband/umad.h>

int main(void)
{
    int port = umad_open_port("ibsim0", 1);
    return port < 0 || umad_close_port(port) < 0;
}
