/* A SPANK plugin whose prolog and epilog do nothing: what Slurm charges for having them at all. */
#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(empty, 1)
#pragma GCC visibility pop

int slurm_spank_job_prolog(spank_t spank, int argc, char **argv)
{
    (void)spank, (void)argc, (void)argv;
    return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
    return slurm_spank_job_prolog(spank, argc, argv);
}
