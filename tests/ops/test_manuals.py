"""The man pages, the completion and the other shipped files, kept in step with the program."""

import json
import os
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from rig import BUILD, ROOT

CONTRIB = ROOT / "contrib"
PROGRAM = BUILD / "railcheck"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def commands():
    return re.findall(r"^  (\w+) ", output(PROGRAM, "--help").split("\n\nOptions")[0], re.M)


def options(text):
    return set(re.findall(r"^  (--[a-z-]+)", text, re.M))


def defaults():
    return json.loads(output(PROGRAM, "config", "--json", "--config=/dev/null", "--sysfs=/"))


def tags(page, section):
    """The headings of a section's entries, as plain text."""
    source = (CONTRIB / "man" / page).read_text().split(f"\n.SH {section}")[1].split("\n.SH ")[0]
    return [re.sub(r'^\.\w+ |\\f.|[\\"]', "", tag) for tag in re.findall(r"\.TP\n(.*)", source)]


@pytest.mark.parametrize("page", sorted(CONTRIB.glob("man/*")), ids=lambda path: path.name)
def test_a_page_has_no_warning(page):
    done = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True,
                          env={**os.environ, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert (done.returncode, done.stderr) == (0, "") and "SEE ALSO" in done.stdout


def test_railcheck_8_has_each_command_with_its_options():
    common = options(output(PROGRAM, "--help"))
    helped = {name: options(output(PROGRAM, name, "--help")) - common for name in commands()}
    assert helped == {tag.split()[0]: set(re.findall(r"--[a-z-]+", tag))
                      for tag in tags("railcheck.8", "COMMANDS")}
    assert common.union(*helped.values()) == {t.split()[0] for t in tags("railcheck.8", "OPTIONS")}


def test_railcheck_conf_5_has_each_setting_and_rule_with_its_default():
    config = defaults()
    pairs = [tag.split("=") for tag in tags("railcheck.conf.5", "THE SECTION [")]
    assert {key.strip(): value.strip() for key, value in pairs} == config["railcheck"]
    entries = [tag.replace(",", "").split() for tag in tags("railcheck.conf.5", "THE SECTIONS")]
    actions = {words[0]: words[1][1:-1] for words in entries if words[-1][0] == "("}
    assert actions == {name: rule["action"] for name, rule in config["rules"].items()}
    keys = {word for words in entries if words[0] not in actions for word in words}
    assert keys | {"action"} == set(config["rules"]["link_down"])


def complete(*words):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_railcheck "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
    return set(output("bash", "-c", script, CONTRIB / "completion/railcheck.bash", PROGRAM, *words,
                      cwd=ROOT).split())


def test_completion_follows_the_help():
    assert complete("") == set(commands()) and len(commands()) > 10
    for name in commands():
        assert complete(name, "-") == options(output(PROGRAM, name, "--help"))
    assert complete("--json", "h") == {"health", "history"}
    assert complete("history", "--verdict", "d") == {"drain"}
    assert complete("check", "--scheduler", "=", "p") == {"pbs"}
    assert complete("check", "--config", "Makef") == {"Makefile"}


def test_the_firewalld_service_opens_the_default_port():
    port = ElementTree.parse(CONTRIB / "firewalld/railcheck.xml").find("port")
    assert port.attrib == {"protocol": "tcp", "port": defaults()["railcheck"]["port"]}


def test_the_packages_have_the_programs_version():
    version = output(PROGRAM, "--version").split()[1]
    assert (CONTRIB / "deb/changelog").read_text().startswith(f"railcheck ({version}) ")
    assert re.search(r"^Version: *(.*)", (CONTRIB / "rpm/railcheck.spec").read_text(),
                     re.M)[1] == version
