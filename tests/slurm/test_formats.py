"""squeue and sinfo print a field that they do not know as empty, complain, and still succeed."""

import re

from rig import ROOT


def test_this_slurm_knows_every_field_that_railcheck_asks_for(make_cluster):
    slurm = make_cluster(1).slurm
    slurm.start()
    slurm.submit(options="--hold")
    header = (ROOT / "plugin/act/slurm_text.h").read_text().replace("\\\n", "")
    formats = re.findall(r"#define SLURM_\w+_FORMAT +(.*)", header)
    assert formats
    for literals in formats:
        option = "".join(re.findall(r'"(.*?)"', literals)).replace("\\t", "\t")
        assert slurm.run("sinfo" if "NodeList" in option else "squeue", option).stderr == "", option
