"""Many real triggers on one event loop, against a stand-in whose clock only the test moves."""

import asyncio
import time
from itertools import pairwise

import pytest

from airflow_lakeflow.triggers import shared_polls
from airflow_lakeflow.triggers.run import LakeflowRunTrigger
from tests.support.jobs import job_settings, task
from tests.support.on_databricks import CANCEL, GET, Workspace

LIST = "jobs/runs/list"
CONNECTION = "AIRFLOW_CONN_DATABRICKS_DEFAULT"


class Triggerer(Workspace):
    def __init__(self):
        super().__init__(speed=0, seconds=3600, cancel_seconds=0, start_time=time.time() - 1000)
        self.waits = {}

    def launch(self, count):
        self.advance(1)
        return [self.call("POST 2.2/jobs/runs/submit", tasks=[task("a")])["run_id"] for _ in range(count)]

    def watch(self, run_ids, **watch):
        for run_id in run_ids:
            trigger = LakeflowRunTrigger("databricks_default", {"run_id": run_id, **watch}, {})
            self.waits[run_id] = asyncio.ensure_future(anext(trigger.run()))

    def end(self, run_id):
        self.call("POST 2.2/jobs/runs/cancel", run_id=run_id)

    def fired(self):
        return {run_id for run_id, wait in self.waits.items() if wait.done() and wait.result()}

    def asked(self):
        return [int(request["run_id"]) for request in self.received(GET)]

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)

    async def listings(self, more):
        def begun():
            return sum("page_token" not in query for query in self.received(LIST))

        enough = begun() + more
        await self.until(lambda: begun() >= enough)


@pytest.fixture
def play(monkeypatch):
    monkeypatch.setattr(shared_polls, "_TRUSTED_PAUSES", 10**9)
    monkeypatch.setattr(shared_polls, "_LOOKS_A_SECOND", 200)
    with Triggerer() as triggerer:
        monkeypatch.setenv(CONNECTION, triggerer.environment(poll_seconds=0.1)[CONNECTION])
        yield lambda story: asyncio.run(story(triggerer))
    assert not shared_polls._shared


def test_runs_that_go_on_cost_no_request_of_their_own_and_an_end_is_confirmed(play):
    async def story(t):
        t.launch(100)
        t.watch(ours := t.launch(40))
        await t.listings(5)
        t.requests.clear()
        t.end(ours[7])
        await t.until(t.fired)
        await t.listings(2)
        assert (t.fired(), t.asked()) == ({ours[7]}, [ours[7]])
        # Forty runs fill two pages, and the hundred older ones none.
        paged = ["page_token" in query for query in t.received(LIST)]
        assert (True, True) not in pairwise(paged)

    play(story)


def test_a_few_runs_are_asked_for_one_by_one(play):
    async def story(t):
        t.watch(t.launch(3))
        await t.until(lambda: len(t.asked()) > 9)
        assert not t.received(LIST)

    play(story)


def test_other_peoples_runs_make_the_listing_give_way(play):
    async def story(t):
        t.watch(ours := t.launch(8))
        t.launch(200)
        await t.until(lambda: len(t.asked()) >= 40)
        assert len(t.received(LIST)) <= len(t.asked()) / 8
        t.end(ours[0])
        await t.until(t.fired)
        assert t.fired() == {ours[0]}

    play(story)


@pytest.mark.parametrize("answer", ["empty", "ended", 403, 500])
def test_a_listing_never_ends_a_wait(play, answer):
    async def story(t):
        ours = t.launch(8)
        over = {"life_cycle_state": "TERMINATED", "result_state": "SUCCESS"}
        runs = [{"run_id": run_id, "state": over} for run_id in ours if answer == "ended"]
        t.route(f"GET 2.2/{LIST}", lambda _: {"runs": runs})
        if isinstance(answer, int):
            t.fault(LIST, status=answer, seconds=600)
        t.watch(ours)
        await t.until(lambda: all(t.asked().count(run_id) > 2 for run_id in ours))
        assert 0 < len(t.received(LIST)) < len(t.asked()) / 4
        assert not t.fired()

    play(story)


def test_a_listing_that_is_out_of_date_does_not_hide_an_end_for_ever(play, monkeypatch):
    monkeypatch.setattr(shared_polls, "_TRUSTED_PAUSES", 4)

    async def story(t):
        t.watch(ours := t.launch(8))
        stale = t.call(f"GET 2.2/{LIST}")
        t.route(f"GET 2.2/{LIST}", lambda _: stale)
        t.end(ours[0])
        await t.until(t.fired)
        assert t.fired() == {ours[0]}

    play(story)


def test_a_throttled_listing_holds_back_every_poll_but_no_cancel(play):
    async def story(t):
        t.watch(t.launch(8))
        await t.listings(3)
        t.fault(LIST, status=429, retry_after=2)
        await t.until(lambda: t.requests[-1].status == 429)
        throttled, before = t.requests[-1], len(t.requests)
        [late] = t.launch(1)
        t.watch([late], deadline=time.time() + 0.2)
        await t.until(lambda: set(t.asked()[-4:]) - {late} and t.requests[-1].time > throttled.time + 2)
        early = [request for request in t.requests[before:] if request.time < throttled.time + 2]
        assert {int(request.args["run_id"]) for request in early} == {late}
        assert CANCEL in [request.path for request in early]

    play(story)


@pytest.mark.parametrize("limit", ["deadline", "timeout"])
def test_a_listing_that_hangs_delays_no_cancel(play, limit):
    async def story(t):
        t.watch(t.launch(7))
        [late], due = t.launch(1), time.time() + 0.8
        t.watch([late], **{limit: due if limit == "deadline" else due - t.now()})
        await t.listings(2)
        t.fault(LIST, delay=2.5)
        await t.until(t.fired)
        [cancel] = [request for request in t.requests if request.path == CANCEL]
        assert (t.fired(), cancel.args) == ({late}, {"run_id": late})
        assert due - 0.01 <= cancel.time < due + 1

    play(story)


def test_a_repair_is_timed_from_its_own_start_which_no_listing_shows(play):
    async def story(t):
        t.script("b", attempts=["failed"], seconds=1)
        t.script("c", seconds=1)
        run_id = t.start_run(t.add_job(job_settings(task("b"), task("c"))))
        t.advance(990)
        t.script("b", seconds=3600)
        t.call("POST 2.2/jobs/runs/repair", run_id=run_id, rerun_all_failed_tasks=True)
        t.watch(t.launch(7))
        t.watch([run_id], repairs=1, timeout=500)
        await t.listings(5)
        assert run_id in t.asked()
        assert not (t.received(CANCEL) or t.fired())

    play(story)


def test_the_others_go_on_when_triggers_are_taken_away_in_the_middle_of_a_listing(play):
    async def story(t):
        t.watch(ours := t.launch(12))
        await t.listings(2)
        slow = t.fault(LIST, delay=0.2)
        await t.until(lambda: slow.hits)
        for run_id in ours[:-1]:
            t.waits.pop(run_id).cancel()
        t.end(ours[-1])
        await t.until(t.fired)
        assert (t.fired(), t.received(CANCEL)) == ({ours[-1]}, [])

    play(story)


def test_a_cancel_in_the_middle_of_a_request_keeps_its_message(play):
    async def story(t):
        slow = t.fault(GET, delay=0.2)
        [run_id] = t.launch(1)
        t.watch([run_id])
        await t.until(lambda: slow.hits)
        t.waits[run_id].cancel("by a person")
        with pytest.raises(asyncio.CancelledError, match="by a person"):
            await t.waits[run_id]

    play(story)


def test_waits_that_begin_together_share_a_reading_of_the_connection_and_its_rotation(play, monkeypatch):
    async def story(t):
        right = t.env[CONNECTION]
        monkeypatch.setenv(CONNECTION, right.replace(t.token, "expired"))
        t.watch(t.launch(8))
        await t.until(lambda: shared_polls._shared)
        [polls] = shared_polls._shared.values()
        await t.until(lambda: len(polls.waits) == 8 and not any(wait.shares for wait in polls.waits))
        assert len({wait.client for wait in polls.waits}) == 1
        monkeypatch.setenv(CONNECTION, right)
        t.advance(3600)
        await t.until(lambda: len(t.fired()) == 8)

    play(story)
