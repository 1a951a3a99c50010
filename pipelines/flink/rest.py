"""The part of Flink's REST API that Beam's job server does not offer: savepoints, checkpoints and failures."""

import re
import time
from typing import Any, NamedTuple

import httpx

ENDED = {"FINISHED", "CANCELED", "FAILED"}
ASK_EVERY_S = 0.25
TIMEOUT_S = 30


class FlinkError(ConnectionError):
    """Flink does not do what it is asked."""


class UnreachableError(FlinkError):
    pass


class Job(NamedTuple):
    id: str
    name: str
    state: str


class Flink:
    def __init__(self, master: str) -> None:
        self.master = master
        self._client = httpx.Client(base_url=f"http://{master}", timeout=TIMEOUT_S, trust_env=False)

    def jobs(self) -> list[Job]:
        return [Job(job["jid"], job["name"], job["state"]) for job in self._ask("GET", "/jobs/overview")["jobs"]]

    def state(self, job: str) -> str:
        return str(self._ask("GET", f"/jobs/{job}/status")["status"])

    def checkpoint_time_s(self, job: str) -> float | None:
        """When the last that it completed was begun."""
        latest = self._ask("GET", f"/jobs/{job}/checkpoints")["latest"]["completed"]
        return latest["trigger_timestamp"] / 1000 if latest else None

    def last_failure(self, job: str) -> tuple[int, str] | None:
        """Its time in milliseconds, and its cause."""
        entries = self._ask("GET", f"/jobs/{job}/exceptions?maxExceptions=1")["exceptionHistory"]["entries"]
        return (entries[0]["timestamp"], root_cause(entries[0]["stacktrace"])) if entries else None

    def stop(self, job: str, folder: str) -> str:
        """Ends it with a savepoint, and says where that is. To drain it would drop its state."""
        request = self._ask("POST", f"/jobs/{job}/stop", {"targetDirectory": folder, "drain": False})["request-id"]
        while not (outcome := self._ask("GET", f"/jobs/{job}/savepoints/{request}").get("operation")):
            time.sleep(ASK_EVERY_S)
        if failure := outcome.get("failure-cause"):
            cause = root_cause(failure["stack-trace"])
            raise FlinkError(f"Flink took no savepoint, so the next run goes on from the last checkpoint: {cause}")
        return str(outcome["location"])

    def cancel(self, job: str) -> None:
        if self.state(job) not in ENDED:
            self._ask("PATCH", f"/jobs/{job}?mode=cancel")
        while self.state(job) not in ENDED:
            time.sleep(ASK_EVERY_S)

    def _ask(self, method: str, path: str, body: object = None) -> Any:
        try:
            response = self._client.request(method, path, json=body)
            answer = response.json()
        except (httpx.HTTPError, ValueError):
            raise UnreachableError(f"No Flink job manager answers at {self.master}.") from None
        if response.is_error:
            raise FlinkError(f"Flink at {self.master} refuses {method} {path}: {root_cause(answer['errors'][-1])}")
        return answer


def root_cause(trace: str) -> str:
    """The last exception that a Java stack trace names, or a Python one within it."""
    named: list[str] = re.findall(r"\w*(?:Error|Exception): .*", trace)
    return named[-1] if named else trace.partition("\n")[0]
