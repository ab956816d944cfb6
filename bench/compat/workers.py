"""Processes with and without libgemmlet_cublas preloaded, which take the GPU by turns."""
import ctypes
import json
import os
import subprocess
import sys
from typing import Any, Callable


def counts() -> list[int]:
    """How many calls gemmlet has served and passed on."""
    served, passed_on = ctypes.c_uint64(), ctypes.c_uint64()
    read = getattr(ctypes.CDLL(None), "gemmlet_cublas_counts", None)
    if read is not None:
        read(ctypes.byref(served), ctypes.byref(passed_on))
    return [served.value, passed_on.value]


def since(before: list[int]) -> list[int]:
    return [now - then for now, then in zip(counts(), before)]


def work(functions: dict[str, Callable[..., dict[str, Any]]]) -> None:
    """Answers each line of JSON, a function's name and its arguments, with another. Stray output goes to stderr."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = functions[name](*arguments)
        except RuntimeError as error:
            answer = {"failure": str(error)[:400]}
        print(json.dumps(answer), file=answers, flush=True)


class Worker:
    """Runs a script with the option --worker, and with these environment variables."""

    def __init__(self, script: str, variables: dict[str, str]) -> None:
        self.process = subprocess.Popen([sys.executable, script, "--worker"], env={**os.environ, **variables},
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(self, *request: Any) -> None:
        assert self.process.stdin
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"FAILED: a worker ended with status {self.process.wait()}")
        answer: dict[str, Any] = json.loads(line)
        return answer

    def ask(self, *request: Any) -> dict[str, Any]:
        self.send(*request)
        return self.receive()

    def close(self) -> bool:
        self.process.communicate()
        return self.process.returncode == 0


def report(passed: bool, text: str) -> bool:
    print("ok    " if passed else "FAILED", text, flush=True)
    return passed
