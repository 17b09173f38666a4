"""The first process of an attempt. It outlives the task's code and then ends all that the code started.

The runner holds the other end of this process's standard input. Whether the runner asks for a stop or is
killed outright, the read returns, so no task lives on unwatched.
"""

import _thread
import os
import signal
import sys
from contextlib import suppress

SIGNAL_STATUS = 192
"""Added to a signal's number in the exit status, above the 128 + n that shells use."""
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def fork_task(scratch: str) -> None:
    """Return in a new process group, in which to run the task. The calling process stays as its guard."""
    # A process that leaves the group, as Spark's Python daemon does, is then orphaned to the guard.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    endings = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    task = os.fork()
    with suppress(OSError):
        os.setpgid(task, task)
    if task == 0:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        return
    _thread.start_new_thread(_kill_when_told, (task,))
    for number in endings:
        signal.signal(number, lambda *_: _kill(task))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    while (ended := os.wait())[0] != task:
        continue
    _kill(task)
    _kill_orphans()
    if os.path.isdir(scratch):  # noqa: PTH112
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else SIGNAL_STATUS - status)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _kill_when_told(task: int) -> None:
    os.read(0, 1)
    _kill(task)


def _kill(task: int) -> None:
    with suppress(OSError):
        os.killpg(task, signal.SIGKILL)


def _kill_orphans() -> None:
    """Each death hands the guard the next generation, until it has no child left."""
    with suppress(OSError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            children = [int(name) for name in os.listdir("/proc") if _is_child(name)]  # noqa: PTH208
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)
            if not children:
                return


def _is_child(name: str) -> bool:
    with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
        return name.isdigit() and int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid()
    return False
