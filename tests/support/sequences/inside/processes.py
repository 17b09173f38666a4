"""Workers and triggers as coroutines on a virtual clock, so that a driver can take one step at a time.

A process runs until it sleeps, is about to send a request, or has got an answer. It is killed by never being
resumed, so that, as after SIGKILL, none of its handlers run.
"""

import ctypes
import gc
import signal
import sys
import time
from datetime import datetime
from types import SimpleNamespace

from airflow import settings
from greenlet import getcurrent, greenlet
from requests.adapters import HTTPAdapter

from airflow_lakeflow import internals
from airflow_lakeflow.triggers import shared_polls

SHORTEST_SLEEP = 5
"""A sleep may always last longer than was asked. Fewer polls make a sequence cheaper."""

clock = SimpleNamespace(now=time.time())

# What Airflow keeps in globals, since each task has a process of its own.
_GLOBALS = (
    ("airflow.sdk.execution_time.task_runner", "SUPERVISOR_COMMS"),
    ("airflow.utils.task_instance_session", "__current_task_instance_session"),
)
_STACKS = ("airflow.models.taskinstance", "airflow.sdk.definitions._internal.contextmanager")
_dead = []
"""Dropping a suspended greenlet would raise an exception in it."""


class Process(greenlet):
    def __init__(self, function):
        super().__init__(function)
        self.wake = clock.now
        self.at = "start"
        """Where it stands: at its `start`, in a `sleep`, before a `request` or after an `answer`."""
        self.url, self.is_trigger = "", False
        self.has_looked = False
        """Whether it read other tasks' states in its latest step."""
        self._own = {}, [], None, signal.SIG_DFL

    def step(self, interruption=None):
        """Run until the next stop. `interruption` is first called in the process, as a signal handler is."""
        self.has_looked = False
        _swap(*self._own)
        try:
            self.switch(*[interruption] * (self.at != "start"))
        finally:
            self._own = _swap({}, [], None, signal.SIG_DFL)

    def kill(self):
        if session := self._own[2]:
            session.close()
        if self.is_trigger:  # They die together, with the triggerer's memory.
            shared_polls._shared.clear()
        _dead.append(self)

    def stop_at(self, where, seconds=0):
        self.at, self.wake = where, clock.now + seconds
        while interruption := self.parent.switch():
            interruption()


def _swap(values, stack, session, handler):
    """Install one process's globals, and return those that were there."""
    old_values, old_stack, registry = {}, [], settings.Session.registry
    for name, attribute in _GLOBALS:
        if module := sys.modules.get(name):
            old_values[attribute] = vars(module).pop(attribute, None)
            if values.get(attribute) or attribute.startswith("__"):
                setattr(module, attribute, values.get(attribute))
    for name in _STACKS:
        if (current := getattr(sys.modules.get(name), "_CURRENT_CONTEXT", None)) is not None:
            old_stack, current[:] = current[:], stack
    old_session = registry() if registry.has() else None
    registry.set(session) if session else registry.clear()
    return old_values, old_stack, old_session, signal.signal(signal.SIGTERM, handler)


def install():
    """Take over time, requests and threads in this interpreter. Call it before any task has run."""
    real_sleep, real_send, real_states = time.sleep, HTTPAdapter.send, internals.task_states

    def sleep(seconds):
        if not isinstance(process := getcurrent(), Process):
            real_sleep(seconds)
        elif seconds > 0:
            process.stop_at("sleep", max(seconds, SHORTEST_SLEEP))

    def send(adapter, request, **options):
        process = getcurrent()
        process.url = request.url
        process.stop_at("request")
        response = real_send(adapter, request, **options)
        _ = response.content
        process.stop_at("answer")
        return response

    def task_states(ti, task_ids, *arguments, **keywords):
        getcurrent().has_looked |= bool(set(task_ids) - {ti.task_id})
        return real_states(ti, task_ids, *arguments, **keywords)

    time.sleep, time.time, HTTPAdapter.send = sleep, lambda: clock.now, send
    internals.task_states = task_states
    # `datetime` is written in C, so its dictionary can only be reached this way.
    [attributes] = gc.get_referents(vars(datetime))
    attributes["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(clock.now, tz))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime))
    _inline_triggers()


def _call_later(seconds, _wake):
    """The alarm that ends a trigger's next wait for an event."""
    getcurrent().timeout = seconds
    return SimpleNamespace(cancel=lambda: None)


class _Event:
    """Setting it cuts short the sleep of the trigger that waits for it."""

    def __init__(self):
        self._sleeper, getcurrent().is_trigger = None, True

    async def wait(self):
        self._sleeper = getcurrent()
        try:
            time.sleep(self._sleeper.timeout)
        finally:
            self._sleeper = None

    def set(self):
        if self._sleeper:
            self._sleeper.wake = min(self._sleeper.wake, clock.now)

    def clear(self):
        pass


def _create_task(coroutine):
    """It runs in the process that makes it, while the other processes take their steps."""
    finish(coroutine)


def _inline_triggers():
    """Make the trigger's coroutines run straight through, in the process that awaits them."""

    def inline(function, **_):
        async def call(*arguments):
            return function(*arguments)

        return call

    shared_polls.sync_to_async, shared_polls.monotonic = inline, time.time
    shared_polls.asyncio = SimpleNamespace(
        Event=_Event,
        create_task=_create_task,
        get_running_loop=lambda: SimpleNamespace(call_later=_call_later),
        shield=lambda call: call,
    )
    # These jobs are small, and are to share their polls all the same.
    shared_polls._RUNS_FOR_A_PAGE = 2


def finish(awaitable):
    """The result of a coroutine that needs no event loop."""
    try:
        awaitable.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("A trigger awaited something that needs an event loop.")
