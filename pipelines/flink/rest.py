"""The part of Flink's REST API that Beam's job server does not offer: savepoints, checkpoints and failures."""

import time
from typing import Any

import httpx

ENDED = {"FINISHED", "CANCELED", "FAILED"}
ASK_EVERY_S = 0.25
TIMEOUT_S = 30


class FlinkError(ConnectionError):
    """Flink cannot be reached, or does not do what it is asked."""


class Flink:
    def __init__(self, master: str) -> None:
        self.master = master
        self._client = httpx.Client(base_url=f"http://{master}", timeout=TIMEOUT_S, trust_env=False)

    def jobs(self, name: str) -> dict[str, str]:
        """The state of each that has this name, by its ID."""
        return {job["jid"]: job["state"] for job in self._ask("GET", "/jobs/overview")["jobs"] if job["name"] == name}

    def state(self, job: str) -> str:
        return str(self._ask("GET", f"/jobs/{job}/status")["status"])

    def has_checkpoint(self, job: str) -> bool:
        return bool(self._ask("GET", f"/jobs/{job}/checkpoints")["counts"]["completed"])

    def last_failure(self, job: str) -> tuple[int, str] | None:
        """Its time, and its cause."""
        entries = self._ask("GET", f"/jobs/{job}/exceptions?maxExceptions=1")["exceptionHistory"]["entries"]
        return (entries[0]["timestamp"], root_cause(entries[0]["stacktrace"])) if entries else None

    def stop(self, job: str, folder: str) -> str:
        """Ends it with a savepoint, and says where that is. To drain it would drop its state."""
        request = self._ask("POST", f"/jobs/{job}/stop", {"targetDirectory": folder, "drain": False})["request-id"]
        while not (outcome := self._ask("GET", f"/jobs/{job}/savepoints/{request}").get("operation")):
            time.sleep(ASK_EVERY_S)
        if failure := outcome.get("failure-cause"):
            raise FlinkError(f"Flink took no savepoint: {root_cause(failure['stack-trace'])}")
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
            raise FlinkError(f"No Flink job manager answers at {self.master}.") from None
        if response.is_error:
            raise FlinkError(f"Flink at {self.master} refuses {method} {path}: {root_cause(answer['errors'][-1])}")
        return answer


def root_cause(trace: str) -> str:
    """In a Java stack trace, and in a Python one within it, that is the last line that is not indented."""
    lines = [line for line in trace.splitlines() if line[:1].strip() and not line.startswith("End of exception")]
    return lines[-1].removeprefix("Caused by: ") if lines else trace
