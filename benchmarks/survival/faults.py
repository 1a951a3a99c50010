"""Each fault leaves the job running and caught up, and returns what it saw."""

import time
from argparse import Namespace
from collections.abc import Callable
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from statistics import median

import psutil
from kafka import TopicPartition
from kafka.admin import ConfigResource
from speed.broker import wait_until

from survival.rig import PARTITIONS, Rig
from survival.verdict import require

LOST_TICKS = 20
NOTICED_WITHIN_S = 10


def kill(rig: Rig, sizes: Namespace) -> str:
    random, back_s = Random(sizes.seed), []
    for number in range(sizes.kills):
        time.sleep(random.uniform(0, 7))  # which spans a checkpoint
        rig.end_job(SIGKILL)
        if number % 5 == 4:  # and once more while it starts
            rig.start_job()
            time.sleep(random.uniform(0, back_s[-1]))
            rig.end_job(SIGKILL)
        back_s.append(_restart(rig))
    return f"{sizes.kills} kills; caught up after {median(back_s):.1f} s at the median, and {max(back_s):.1f} s at most"


def damage(rig: Rig, sizes: Namespace) -> str:
    state = rig.bench.folder / "job"
    wait_until((state / "checkpoint.msgpack").exists, rig.job)
    _stop(rig)
    content = bytearray((state / "checkpoint.msgpack").read_bytes())
    content[Random(sizes.seed).randrange(len(content))] ^= 0xFF
    (state / "checkpoint.msgpack").write_bytes(content)
    _restart(rig)
    require(any("is damaged" in line for line in rig.log), "the log does not tell of the damaged checkpoint")
    return "went on from the checkpoint before, and said so"


def broker_down(rig: Rig, sizes: Namespace) -> str:
    rig.broker.kill()
    rig.broker.wait()
    return _outage(rig, sizes.outage_s, rig.start_broker)


def network_cut(rig: Rig, sizes: Namespace) -> str:
    """A stopped broker's connections stay open, and nothing comes back."""
    rig.broker.send_signal(SIGSTOP)
    return _outage(rig, sizes.outage_s, lambda: rig.broker.send_signal(SIGCONT))


def partitions(rig: Rig, _sizes: Namespace) -> str:
    with rig.admin() as admin:
        admin.create_partitions(dict.fromkeys(("roads", "feeder"), PARTITIONS + 3))
    time.sleep(3)  # A sender learns of them only as it refreshes its metadata, as these do when they connect again.
    for feed in (rig.roads, rig.feeder):
        feed.stop()
        feed.start()
    time.sleep(3)
    rig.catch_up()
    return f"from {PARTITIONS} to {PARTITIONS + 3}"


def full_disk(rig: Rig, _sizes: Namespace) -> str:
    """As near as can be had without mounting one: no file of the job's may grow past a kilobyte."""
    rig.job.rlimit(psutil.RLIMIT_FSIZE, (1024, 1024))
    return _stops_by_itself(rig, lambda: None)


def refusing_sink(rig: Rig, _sizes: Namespace) -> str:
    def limit(size_bytes: int) -> None:
        with rig.admin() as admin:
            admin.alter_configs([ConfigResource("topic", "forecasts", {"max.message.bytes": str(size_bytes)})])

    limit(100)
    return _stops_by_itself(rig, lambda: limit(2**20))


def retention(rig: Rig, _sizes: Namespace) -> str:
    def delete() -> None:
        with rig.admin() as admin:
            (topic,) = admin.describe_topics(["roads"])
            admin.delete_records({TopicPartition("roads", number): -1 for number in range(len(topic["partitions"]))})

    return _lose_readings(rig, delete)


def new_topic(rig: Rig, _sizes: Namespace) -> str:
    def remake() -> None:
        with rig.admin() as admin:
            admin.delete_topics(["roads"])
        rig.bench.create("roads", partitions=PARTITIONS)
        rig.roads.send(rig.roads.sent)  # past the saved offsets

    return _lose_readings(rig, remake)


def nan_model(rig: Rig, _sizes: Namespace) -> str:
    rig.ill.send(100)
    wait_until(lambda: rig.job_alerts("ill"), rig.job)
    rig.catch_up()
    (alert,) = rig.job_alerts("ill")
    return f"{alert['network']}: {alert['summary']}"


def _stop(rig: Rig) -> None:
    require(rig.end_job(SIGTERM) == 0, f"SIGTERM ended the job with {rig.log[-1:]}")


def _restart(rig: Rig) -> float:
    start_s = time.monotonic()
    rig.start_job()
    rig.catch_up()
    return time.monotonic() - start_s


def _outage(rig: Rig, seconds: float, mend: Callable[[], None]) -> str:
    start_s, ready_s = time.monotonic(), 0.0
    try:
        while (now_s := time.monotonic() - start_s) < seconds:
            ready_s = now_s if rig.is_ready() else ready_s
            time.sleep(0.2)
    finally:
        mend()
    require(ready_s < min(NOTICED_WITHIN_S, seconds - 1), f"/readyz said yes {ready_s:.0f} s into the outage")
    mended_s = time.monotonic()
    rig.catch_up()
    return f"for {seconds:g} s; unready from {ready_s:.1f} s, and ready {time.monotonic() - mended_s:.1f} s after it"


def _stops_by_itself(rig: Rig, mend: Callable[[], None]) -> str:
    status = rig.end_job()
    errors = [line for line in rig.log if line.startswith(("Error:", "Traceback"))]
    require(status == 1 and errors == rig.log[-1:], f"the job ended with {status} and {errors}")
    mend()
    _restart(rig)
    return errors[0].replace(f"{rig.bench.folder}/", "")


def _lose_readings(rig: Rig, lose: Callable[[], None]) -> str:
    rig.roads.stop()
    rig.catch_up()
    before = rig.job_alerts("roads")
    _stop(rig)
    rig.roads.send(LOST_TICKS, lost=True)
    lose()
    rig.roads.send(1)
    rig.roads.start()
    _restart(rig)
    wait_until(lambda: rig.job_alerts("roads") != before, rig.job)
    return rig.job_alerts("roads")[0]["summary"]
