"""railcheck's PBS hook: passes the job's identity to the program, and carries out its orders.

plugin/act/pbs.c lists the orders. This file must run on Python 2.7 as well as 3. PBS compiles it
afresh for every event, and `json` or `subprocess` would each take longer to import than a whole
healthy check takes, so neither is loaded on that path.
"""

import os
import pwd
import select
import stat
import time

import pbs

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Tuple  # noqa: F401

PROGRAM = "/usr/local/sbin/railcheck"  # railcheck-pbs-hook sets this
FIRST_WAIT = 7  # seconds; the program asks for more when it needs them
SLACK = 2
NOTE_WAIT = 3
OUR_SHARE = 80  # of the hook's alarm, which the site's epilogue may not use up
SIGKILL = 9
ARGUMENT_MAX = 100000  # the kernel takes 128 KiB
LEVELS = {"error": pbs.EVENT_ERROR, "warning": pbs.EVENT_ERROR, "info": pbs.EVENT_DEBUG}
MOM_PRIV = (pbs.pbs_conf.get("PBS_MOM_HOME") or pbs.pbs_conf["PBS_HOME"]) + "/mom_priv"
KNOWN_VNODES = MOM_PRIV + "/railcheck.vnodes"

now = getattr(time, "monotonic", time.time)
began = now()
event = pbs.event()


def printable(text):
    # type: (str) -> str
    """A newline or a triple quote would void all that the hook hands to the MoM."""
    return str("".join(c if " " <= c <= "~" else " " for c in text)).replace('"""', '"')


def log(level, text):
    # type: (str, str) -> None
    pbs.logmsg(LEVELS[level], "railcheck: %s: %s" % (level, printable(text)))


def attempt(step, *arguments):
    # type: (Callable[..., Any], *Any) -> Any
    """An exception that reached PBS would reject the job and discard an offline."""
    try:
        return step(*arguments)
    except Exception as error:
        log("error", "the hook failed in %s: %r" % (step.__name__, error))
        return None


def read_lines(path):
    # type: (str) -> List[str]
    if not os.path.exists(path):
        return []
    with open(path, "rb") as file:
        lines = [printable(line.decode("latin-1")).strip() for line in file]
    return [line for line in lines if line and not line.startswith("#")]


def read_pairs(path):
    # type: (str) -> Dict[str, str]
    pairs = [line.partition("=") for line in read_lines(path)]
    return {key.strip(): value.strip() for key, _, value in pairs}


def alarm_time():
    # type: () -> float
    """The moment by which all must be done. Job events can't read event.alarm."""
    alarm = read_pairs("%s/hooks/%s.HK" % (MOM_PRIV, event.hook_name)).get("alarm", "30")
    return began + int(alarm) - SLACK


# Child processes

def start(work, *arguments):
    # type: (Callable[..., Any], *Any) -> int
    pid = os.fork()
    if pid == 0:
        try:
            work(*arguments)
            os._exit(0)
        except Exception as error:
            os.write(2, ("error: %s\n" % error).encode())
        finally:
            os._exit(255)
    return pid


def open_files():
    # type: () -> List[int]
    return [int(name) for name in os.listdir("/proc/self/fd")]


def execute(command, streams):
    # type: (List[str], List[int]) -> None
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.closerange(3, max(open_files()) + 1)
    os.execv(command[0], command)


def spawn(command, streams):
    # type: (List[str], List[int]) -> int
    """Where Python offers a way round it, a fork is not worth its 3 ms."""
    if not hasattr(os, "posix_spawn"):
        return start(execute, command, streams)
    steps = [(os.POSIX_SPAWN_DUP2, stream, number)
             for number, stream in enumerate(streams)]  # type: List[Tuple[int, ...]]
    steps += [(os.POSIX_SPAWN_CLOSE, number) for number in open_files() if number > 2]
    return os.posix_spawn(command[0], command, os.environ, file_actions=steps)


def finish(pid, deadline):
    # type: (int, float) -> Optional[int]
    """Return the wait status; or kill the child, which may never die, and return None."""
    pause = 0.0001
    while True:
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return status
        if now() >= deadline:
            os.kill(pid, SIGKILL)
            return None
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def relay(line, deadline):
    # type: (str, float) -> float
    """Act on a line of the program's standard error, and return the new deadline."""
    kind, _, text = line.partition(": ")
    if kind == "wait" and text.isdigit():
        return min(now() + int(text) + SLACK, alarm_time())
    if kind in LEVELS:
        log(kind, text)
    else:
        log("error", line)
    return deadline


def run(command):
    # type: (List[str]) -> str
    """Return what the program has printed by its end or its deadline."""
    if not os.access(command[0], os.X_OK):
        log("error", "cannot run %s: is railcheck installed on this node?" % command[0])
        return ""
    os.environ["PATH"] = pbs.pbs_conf["PBS_EXEC"] + "/bin:/bin:/usr/bin"  # for pbsnodes
    out, their_out = os.pipe()
    err, their_err = os.pipe()
    pid = spawn(command, [os.open(os.devnull, os.O_RDONLY), their_out, their_err])
    os.close(their_out)
    os.close(their_err)
    deadline = min(now() + FIRST_WAIT, alarm_time())
    received = {out: "", err: ""}
    early = ""  # a drain's orders come ahead, in case the program then hangs
    reading = [out, err]
    while reading and now() < deadline:
        for stream in select.select(reading, [], [], max(deadline - now(), 0))[0]:
            data = os.read(stream, 65536)
            if not data:
                reading.remove(stream)
            received[stream] += data.decode("utf-8", "replace")
        lines = received[err].split("\n")
        received[err] = lines.pop()
        for line in lines:
            if line.startswith("answer: "):
                early = line.partition(" ")[2]
            else:
                deadline = relay(line, deadline)
    status = finish(pid, deadline)
    if status is None:
        log("error", "%s gave no answer in time, and was killed" % command[0])
    elif os.WIFSIGNALED(status):
        log("error", "%s died of signal %d" % (command[0], os.WTERMSIG(status)))
    return received[out] if received[out].endswith("\n") else early


# Who and where

def short(host):
    # type: (str) -> str
    return host.split(".")[0] if host.strip("0123456789.") else host


def job_chunks():
    # type: () -> List[Tuple[str, List[str]]]
    """The job's chunks, each as its host and vnodes. This host goes by the name NODE."""
    chunks = []
    places = str(event.job.exec_host2).split("+")
    for place, chunk in zip(places, str(event.job.exec_vnode).strip("()").split(")+(")):
        vnodes = [part.partition(":")[0] for part in chunk.split("+")]
        # A MoM may be known by the name of one of its interfaces; its vnodes are not.
        here = vnodes[0].partition("[")[0] == NODE
        chunks.append((NODE if here else short(place.partition(":")[0]), vnodes))
    return chunks


def command_line(command):
    # type: (str) -> List[str]
    settings = read_pairs(pbs.hook_config_filename or "")
    line = [settings.pop("program", PROGRAM), command, "--hook", "--scheduler=pbs", "--node", NODE]
    for key, value in sorted(settings.items()):
        if key in ("config", "state_dir", "sysfs"):
            line += ["--" + key.replace("_", "-"), value]
        elif key == "dry_run" and value in ("yes", "no"):
            line += ["--dry-run"] * (value == "yes")
        else:
            raise ValueError("bad setting in the hook's config: %s = %s" % (key, value))
    return line


def run_for_job(command):
    # type: (str) -> str
    job = event.job
    hosts = [host for host, _ in job_chunks()]
    first = {host: place for place, host in reversed(list(enumerate(hosts)))}
    nodes = ",".join(sorted(first, key=first.__getitem__))
    line = command_line(command) + ["--json", "--job", str(job.id), "--user", str(job.euser),
                                    "--restarts", str(max(int(job.run_count or 1) - 1, 0))]
    if job.in_ms_mom() and job.Exit_status is not None:  # on a sister it is always 0
        line.append("--exit-status=%s" % job.Exit_status)
    if len(nodes) <= ARGUMENT_MAX:
        return run(line + ["--nodes", nodes])
    path = "%s/hooks/tmp/railcheck.%d" % (MOM_PRIV, os.getpid())
    with open(path, "w") as file:
        file.write(nodes)
    try:
        return run(line + ["--nodes", "@" + path])
    finally:
        os.unlink(path)


def read_orders(answer):
    # type: (str) -> Optional[Dict[str, Any]]
    """None means that nothing may be touched: it was a dry run, or there is no answer."""
    if '"orders":{}' in "".join(answer.split()):
        return {}
    if '"orders"' not in answer:
        return None
    import json
    return json.loads(answer)["orders"]  # type: ignore[no-any-return]


# Vnodes

def set_vnode(name, change):
    # type: (str, Dict[str, Any]) -> bool
    if name not in event.vnode_list:
        event.vnode_list[name] = pbs.vnode(name)
    vnode = event.vnode_list[name]
    if "offline" in change:
        vnode.state = pbs.ND_OFFLINE if change["offline"] else pbs.ND_FREE
    if "comment" in change:
        attempt(set_comment, vnode, change["comment"])
    return True


def set_comment(vnode, comment):
    # type: (Any, str) -> None
    vnode.comment = printable(comment) or None


def remember_vnodes():
    # type: () -> None
    """A job's events show only its own vnodes, and the server may be silent when all are needed."""
    names = sorted(event.vnode_list.keys())
    if names != read_lines(KNOWN_VNODES):
        with open(KNOWN_VNODES + ".new", "w") as file:
            file.write("\n".join(names))
        os.rename(KNOWN_VNODES + ".new", KNOWN_VNODES)


def unseen_changes(reason):
    # type: (str) -> Dict[str, Dict[str, Any]]
    """Offline every vnode without knowing whose comment it bears."""
    if event.type == pbs.EXECHOST_PERIODIC:
        return {name: {"offline": True} for name in event.vnode_list.keys()}
    given = {name for host, vnodes in job_chunks() if host == NODE for name in vnodes}
    known = attempt(read_lines, KNOWN_VNODES) or []
    others = set(known) - given if len(known) > 1 else set()
    change = {"offline": True}  # type: Dict[str, Any]
    if event.type == pbs.EXECJOB_BEGIN and not others:  # all were in service a moment ago
        change["comment"] = reason
    return {name: change for name in given | others}


def change_vnodes(orders):
    # type: (Dict[str, Any]) -> bool
    """Return whether every order could be carried out."""
    changes = orders.get("vnodes", {})
    if "offline_unseen" in orders:
        changes = unseen_changes(orders["offline_unseen"])
        if not changes:
            raise LookupError("the job has no vnode on %s" % NODE)
    return all([attempt(set_vnode, str(name), change) for name, change in changes.items()])


# The job's owner

def open_output(name):
    # type: (str) -> int
    """Open "stdout" or "stderr" with the owner's rights, as the path is the owner's to choose."""
    job = event.job
    name = {"oe": "stdout", "eo": "stderr"}.get(str(job.Join_Path), name)
    path = os.devnull if job.interactive else getattr(job, name + "_file")()
    user = pwd.getpwnam(str(job.euser))
    groups, group = os.getgroups(), os.getegid()
    try:
        os.initgroups(user.pw_name, user.pw_gid)
        os.setegid(user.pw_gid)
        os.seteuid(user.pw_uid)
        output = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK)
        facts = os.fstat(output)
        if facts.st_uid == user.pw_uid and stat.S_ISREG(facts.st_mode):
            return output
        os.close(output)
        return os.open(os.devnull, os.O_WRONLY)
    except OSError:  # a job that never started has no files
        return os.open(os.devnull, os.O_WRONLY)
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)


def append_note(lines):
    # type: (List[str]) -> None
    output = open_output("stderr")
    os.setuid(pwd.getpwnam(str(event.job.euser)).pw_uid)  # so that quotas hold too
    os.write(output, "".join(line + "\n" for line in lines).encode())


def write_note(lines):
    # type: (List[str]) -> None
    """In a child, as the file may lie behind the broken link."""
    if finish(start(append_note, lines), min(now() + NOTE_WAIT, alarm_time())) != 0:
        log("warning", "cannot write to the error file of job %s" % event.job.id)


def record_note(lines):
    # type: (List[str]) -> None
    """PBS merges the hosts' JSON objects, provided that the first host has one, if only empty."""
    text = " ".join(lines).replace(";", ",")  # which separates the fields of an accounting record
    text = "".join(c for c in text if c not in "\"'\\")
    if text:
        event.job.resources_used["railcheck"] = '{"%s": "%s"}' % (NODE, text)
    elif event.job.in_ms_mom() and len({host for host, _ in job_chunks()}) > 1:
        event.job.resources_used["railcheck"] = "{}"


def tell_owner(orders):
    # type: (Dict[str, Any]) -> None
    lines = [printable(line) for line in orders.get("note", "").split("\n") if line]
    attempt(record_note, lines)
    if lines and event.job.in_ms_mom():
        write_note(lines)


# mom_priv/epilogue, which PBS no longer runs once any hook has the epilogue event

def other_epilogue_hook():
    # type: () -> bool
    for name in os.listdir(MOM_PRIV + "/hooks"):
        stem = "%s/hooks/%s" % (MOM_PRIV, name[:-3])
        if name.endswith(".HK") and name[:-3] != event.hook_name and os.path.exists(stem + ".PY"):
            hook = read_pairs(stem + ".HK")
            if hook.get("enabled") != "false" and "execjob_epilogue" in hook.get("event", ""):
                return True
    return False


def become_site_epilogue(path):
    # type: (str) -> None
    import fcntl
    import signal
    job = event.job
    streams = [os.open(os.devnull, os.O_RDONLY), open_output("stdout"), open_output("stderr")]
    for stream in streams[1:]:
        fcntl.fcntl(stream, fcntl.F_SETFL, os.O_APPEND)
    os.setsid()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
        signal.signal(number, signal.SIG_DFL)
    home = os.environ["PBS_JOBDIR"] = pwd.getpwnam(str(job.euser)).pw_dir
    folder = str(job.jobdir) if str(job.sandbox).upper() == "PRIVATE" else home
    try:
        os.chdir(folder)
    except OSError:  # it may be missing, or closed to a squashed root
        pass
    os.environ.pop("PBS_HOOK_CONFIG_FILE", None)
    arguments = [job.id, job.euser, job.egroup, job.Job_Name, job.session_id or 0,
                 job.Resource_List, job.resources_used, job.queue, job.Account_Name or "null",
                 job.Exit_status]
    execute([path] + [str(argument) for argument in arguments], streams)


def run_site_epilogue():
    # type: () -> None
    path = MOM_PRIV + "/epilogue"
    if not event.job.in_ms_mom() or not os.path.exists(path) or other_epilogue_hook():
        return
    facts = os.stat(path)
    if facts.st_uid != 0 or not os.path.isfile(path) or facts.st_mode & 0o522 != 0o500:
        return log("error", "%s must be root's, executable, and writable by no other" % path)
    limits = [line.split()[1] for line in read_lines(MOM_PRIV + "/config")
              if line.startswith("$prologalarm")]
    deadline = min(now() + int(limits[-1] if limits else 30), alarm_time() - OUR_SHARE)
    pid = start(become_site_epilogue, path)
    status = finish(pid, deadline)
    try:
        os.killpg(pid, SIGKILL)
    except OSError:  # it left nothing behind
        pass
    if status is None:
        log("error", "%s was killed: see $prologalarm, and this hook's alarm" % path)
    elif status == 2 << 8 and event.job.is_checkpointed():
        event.job.rerun()
    elif status:
        log("warning", "%s ended with wait status %d" % (path, status))


# Events

def begin_job():
    # type: () -> Optional[str]
    """Return why the job is rejected, if it is."""
    orders = read_orders(run_for_job("prolog")) or {}
    if change_vnodes(orders) and orders.get("reject"):
        return printable(orders.get("note") or "railcheck: %s is offline" % NODE)
    return None


def end_job():
    # type: () -> None
    ran = event.type == pbs.EXECJOB_EPILOGUE
    if ran:
        attempt(run_site_epilogue)
    orders = read_orders(run_for_job("epilog"))
    if orders is not None:
        attempt(change_vnodes, orders)
        if ran:
            tell_owner(orders)


def check_health():
    # type: () -> None
    orders = read_orders(run(command_line("health") + ["--json"]))
    if orders is not None:
        attempt(remember_vnodes)
        change_vnodes(orders)


def start_responder():
    # type: () -> None
    run(command_line("serve") + ["--detach"])


NODE = short(str(pbs.get_local_nodename()))
STEPS = {pbs.EXECJOB_BEGIN: begin_job, pbs.EXECHOST_PERIODIC: check_health,
         pbs.EXECHOST_STARTUP: start_responder}
rejection = attempt(STEPS.get(event.type, end_job))  # which is for epilogue and abort
if rejection:
    event.reject(rejection)
event.accept()
