"""The command line, the config file and the text output."""

import os
import pty
import re
import subprocess

import pytest

from rig import ROOT

SHIPPED = (ROOT / "conf/railcheck.conf").read_text()
UNCOMMENTED = re.sub(r"(?m)^#(\w)", r"\1", SHIPPED)


def settings_of(text):
    """{(section, key): value} of the lines that are not comments."""
    found = {}
    for line in text.splitlines():
        if line.startswith("["):
            section = line
        elif match := re.match(r"(\w+) =(.*)", line):
            found[section, match[1]] = match[2].strip()
    return found


def test_the_shipped_config_shows_every_default(node):
    command = [node.program, "config", "--config", node.config]
    defaults = settings_of(subprocess.check_output(command, text=True))
    shown = settings_of(UNCOMMENTED)
    assert shown.items() <= defaults.items()
    for (section, key), value in defaults.items() - shown.items():
        assert section != "[railcheck]" and key != "action"
        assert value in ("0", "no", "") or (key, value) == ("window", "24h")
        assert re.search(rf"^##   [\w, ]*\b{key}\b", SHIPPED, re.M)


@pytest.mark.parametrize("text", [SHIPPED, UNCOMMENTED], ids=["as is", "uncommented"])
def test_the_shipped_config_changes_nothing(node, text):
    defaults = node.run("config").stdout
    node.configure(text)
    assert node.run("config").stdout == defaults


def test_what_config_prints_reads_back(node):
    node.configure("".join(f"witnesses = rack{i}n[1,3,5-9]\n" for i in range(40))
                   + "max_drained = 7\nmax_leftover_memory = 1G\n[rule mine]\ncounters = a, b")
    printed = node.run("config").stdout
    node.configure(printed)
    assert node.run("config").stdout == printed and "rack39n[1,3,5-9]" in printed
    assert node("config")["rules"]["mine"]["counters"] == "a,b"


@pytest.mark.parametrize("mode, owner, advice", [
    (0o666, 0, "chmod go-w"), (0o664, 0, "chmod go-w"), (0o644, 65534, "chown root")])
def test_root_refuses_a_config_that_others_can_write(node, mode, owner, advice):
    node.config.chmod(mode)
    os.chown(node.config, owner, 0)
    process = node.run("check")
    assert process.returncode == 2 and f"{advice} {node.config}" in process.stderr


def test_root_refuses_a_config_that_others_can_replace(node):
    node.path.chmod(0o777)
    assert f"others could replace {node.config}" in node.run("check").stderr


@pytest.mark.parametrize("arguments, complaint", [
    ([], "no command given"),
    (["chekc"], "did you mean 'check'?"),
    (["check", "--dryrun"], "did you mean --dry-run?"),
    (["check", "--job", "1"], "check takes no --job"),
    (["check", "extra"], "unexpected argument 'extra'"),
    (["check", "--nodes"], "--nodes needs a value"),
    (["check", "--nodes", "n[1-"], "bad node list: bad range at '[1-'"),
    (["check", "--nodes", "n[1-1001]x[1-1000]"], "more than 1000000 names"),
    (["check", "--nodes", "@/no/such"], "cannot read the node list /no/such"),
    (["check", "--scheduler", "lsf"], "expected slurm, pbs or none"),
    (["check", "--config", "/no/such"], "cannot open /no/such"),
    (["check", "--config", "/etc"], "Is a directory"),
    (["check", "--sysfs", "/no/such"], "cannot open /no/such"),
    (["check", "--node", "a b"], "bad node name"),
    (["prolog"], "prolog needs --job ID"),
    (["prolog", "--job", "../../x"], "bad job id"),
    (["prolog", "--job", "%n%s\n"], "bad job id '%n%s '"),
    (["prolog", "--job", "1", "--user", "no such"], "no such user"),
    (["pause"], "pause needs a TIME"),
    (["pause", "soon"], "bad time 'soon'"),
    (["release"], "no scheduler is known"),
])
def test_bad_input_gets_one_line_that_names_the_cause(node, arguments, complaint):
    process = node.run(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert complaint in process.stderr and process.stderr.count("\n") == 1


def test_each_commands_help_has_an_example(node):
    commands = re.findall(r"^  ([a-z]+) +[A-Z]", node.run("--help").stdout, re.M)
    assert len(commands) == 14
    for command in commands:
        assert f"Example:\n  railcheck {command}" in node.run(command, "--help").stdout


def test_the_table(node):
    node.other.set_state("DOWN")
    node.prolog()
    node.port.bump(link_downed=3, port_xmit_data=3 << 27, port_rcv_data=256)
    assert node.run("epilog", "--job", 41).stdout == """\
PORT      VERDICT  STATE   LINK        RATE      PEERS  SENT     RECEIVED  NEW ERRORS
mlx5_0/1  drain    ACTIVE  InfiniBand  400 Gb/s  -      1.5 GiB  1 KiB     link_downed +3
mlx5_1/1  -        DOWN    InfiniBand  -         -      -        -         not watched: never seen up

drain  self  mlx5_0/1 link down 3x in 24h (limit 3), by link_downed
             -> Reseat or replace the cable, then prove it with 'railcheck probe --for'.

n1: drain
reason: railcheck: mlx5_0/1 link down 3x in 24h (limit 3), job 41
"""  # noqa: E501


def test_a_terminal_gets_colour(node):
    ours, theirs = pty.openpty()
    subprocess.run(node.command("check"), stdout=theirs, env={}, check=True)
    os.close(theirs)
    printed = b""
    while b"n1: " not in printed:
        printed += os.read(ours, 4096)
    assert b"\033[32mok\033[0m" in printed


def test_a_captured_tree_records_nothing_without_a_state_folder(node):
    node.configure(f"state_dir = {node.state}")
    subprocess.run([node.program, "prolog", "--job", "1", "--sysfs", node.tree.path, "--config",
                    node.config], check=True, capture_output=True)
    assert not node.state.exists()


def test_a_full_disk_is_an_error_and_a_reader_that_has_gone_is_not_logged(node):
    def complaint(output):
        with output:
            return subprocess.run(node.command("check"), stdout=output, stderr=subprocess.PIPE,
                                  text=True).stderr
    reader, writer = os.pipe()
    os.close(reader)
    assert complaint(os.fdopen(writer, "w")) == ""
    assert "cannot write the output: No space left" in complaint(open("/dev/full", "w"))
