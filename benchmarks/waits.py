"""What 500 waits on hour-old runs cost, over HTTPS. Both sides poll at their default, every 30 s at most."""

import json
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from random import Random
from statistics import mean

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from airflow_lakeflow.testing.standin import StandIn
from benchmarks.measure import ROOT, Row, environment
from tests.support.jobs import task

STOCK = "DatabricksExecutionTrigger"
RUNS, LATENCY = 500, 0.5
_WINDOW = 120
"""A whole number of either side's rounds."""
_ENDS = 23
_CONNECTION = "AIRFLOW_CONN_DATABRICKS_DEFAULT"


def first_look(scratch):
    work = f"First look at {RUNS} waits, with {LATENCY} s of latency"
    ours, shuffled, stock = (
        _first_look(scratch, *case) for case in (("ours", False), ("ours", True), ("stock", False))
    )
    yield Row(f"{work}, oldest first", ours[0], stock[0], STOCK, None, most=10)
    yield Row("The same in random order", shuffled[0], stock[0], STOCK, None, most=10)
    yield Row("Its busiest second", max(ours[1], shuffled[1]), stock[1], STOCK, None, "requests")


def steady(scratch):
    with ThreadPoolExecutor() as threads:
        sides = ("ours", True), ("ours", False), ("stock", True)
        ours, alone, stock = threads.map(lambda side: _steady(scratch, *side), sides)

    def row(work, figure, target, unit, side=ours):
        return Row(work, side[figure], stock[figure], STOCK, target, unit)

    return [
        row(f"Requests a minute for {RUNS} waiting runs", "requests", 0.25, "requests"),
        row("CPU a minute for them", "cpu", None, "s"),
        row("An end is noticed after, on average", "mean delay", 1, "s"),
        row("The same at worst", "worst delay", None, "s"),
        row("CPU for one poll over HTTPS, with listings refused", "cpu each", 0.5, "ms", alone),
    ]


def _first_look(scratch, side, shuffled):
    with _waiting(scratch, side, RUNS, shuffled) as (standin, run_ids, report):
        standin.fault(delay=LATENCY, seconds=600)
        began, seen = report()["time"], {}
        while len(seen) < len(run_ids):
            assert time.time() < began + 120, f"{side} looked at {len(seen)} runs only."
            time.sleep(0.5)
            for request in list(standin.requests):
                for run in request.response.get("runs", [request.response]) if request.status == 200 else ():
                    seen[run["run_id"]] = min(seen.get(run["run_id"], request.time), request.time)
        times = [request.time for request in standin.requests]
    return max(seen.values()) + LATENCY - began, max(sum(t <= u < t + 1 for u in times) for t in times)


def _steady(scratch, side, listings):
    with _waiting(scratch, side, RUNS + _ENDS // 2, spread=24) as (standin, run_ids, report):
        if not listings:
            standin.fault("jobs/runs/list", status=403, seconds=600)
        report()
        time.sleep(26)  # The first looks are over by then.
        first, ended = report(), {}
        for run_id in run_ids[:_ENDS]:
            standin.call("POST 2.2/jobs/runs/cancel", run_id=run_id)
            ended[str(run_id)] = time.time()
            time.sleep(max(first["time"] + len(ended) * _WINDOW / _ENDS - time.time(), 0))
        last = report()
        while len(fired := report()["fired"]) < _ENDS:
            assert time.time() < last["time"] + 60, f"{side} missed the end of a run."
            time.sleep(1)
        requests = sum(first["time"] <= request.time < last["time"] for request in standin.requests)
    minutes, cpu = (last["time"] - first["time"]) / 60, last["cpu"] - first["cpu"]
    delays = [fired[run_id] - ended[run_id] for run_id in fired]
    return {
        "requests": requests / minutes,
        "cpu": cpu / minutes,
        "cpu each": 1000 * cpu / requests,
        "mean delay": mean(delays),
        "worst delay": max(delays),
    }


@contextmanager
def _waiting(scratch, side, count, shuffled=True, spread=0):
    """A stand-in with runs, and a function that asks their triggerer for a report. The first starts it."""

    def report():
        print(file=process.stdin, flush=True)
        return next(json.loads(line[7:]) for line in process.stdout if line.startswith("report "))

    standin = StandIn(seconds=10**6, cancel_seconds=0, start_time=time.time() - 3600 - count)
    (folder := scratch / f"{side}_{standin.port}").mkdir()
    trusted = _serve_https(standin, folder)
    run_ids = []
    for _ in range(count):
        run_ids.append(standin.call("POST 2.2/jobs/runs/submit", tasks=[task("a")])["run_id"])
        standin.advance(1)
    standin.advance(3600)
    if shuffled:
        Random(0).shuffle(run_ids)
    connection = json.loads(standin.environment()[_CONNECTION]) | {"schema": "https", "extra": {}}
    settings = {_CONNECTION: json.dumps(connection), "REQUESTS_CA_BUNDLE": trusted, "SSL_CERT_FILE": trusted}
    command = [sys.executable, "-m", "benchmarks.triggerer", side, *map(str, (spread, *run_ids))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        standin,
        subprocess.Popen(command, env=environment(folder, **settings), cwd=ROOT, **pipes) as process,
    ):
        yield standin, run_ids, report


def _serve_https(standin, folder):
    """Returns a file of certificates to trust. It has the usual ones too, since loading those is a cost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=stand-in")
    day, address = timedelta(days=1), x509.IPAddress(ip_address(standin.host))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([address]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(secret + signed.public_bytes(pem))
    (folder / "trusted.pem").write_bytes(Path(certifi.where()).read_bytes() + signed.public_bytes(pem))
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), standin._server
    context.load_cert_chain(folder / "server.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.socket.listen(2 * RUNS)
    server.handle_error = lambda *_: None  # Clients hang up in the middle of TLS when they end.
    return str(folder / "trusted.pem")
