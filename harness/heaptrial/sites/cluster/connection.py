"""The few things that heaptrial asks of Dask, with its failures put into words."""

import logging
import os
import queue
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from heaptrial.errors import HeaptrialError, InputError, UnavailableError
from heaptrial.sites.cluster.remote import off_the_loop
from heaptrial.text import one_line

CONNECT_TIMEOUT = "10s"

Outcomes = queue.SimpleQueue[tuple[object, Any]]


def _cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return one_line(str(error).rpartition(">: ")[2] or type(error).__name__)


def _checked_scheme(address: str) -> str:
    match = re.fullmatch(r"(?:(tcp|tls)://)?[\w.:\[\]-]{1,255}:([0-9]{1,5})", address)
    if not match or not 0 < int(match[2]) < 1 << 16:
        raise InputError(
            f"--scheduler '{one_line(address, 80)}': expected tcp://HOST:PORT or tls://HOST:PORT"
        )
    return match[1] or "tcp"


def _check_certificates(security: Callable[[], Any]) -> None:
    remedy = "set DASK_CONFIG to a file that names them, as docs/distributed.md shows"
    try:
        context = security().get_connection_args("client")["ssl_context"]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the certificates for TLS ({error}); {remedy}") from None
    if context is None:
        raise InputError(f"a tls:// scheduler needs certificates; {remedy}")


class Connection:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UnavailableError(
                "--scheduler needs Dask: pip install 'heaptrial[dask]'"
            ) from None
        if _checked_scheme(address) == "tls":
            _check_certificates(distributed.Security)
        # Dask would log, with a traceback, each failure that is reported here in one line.
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        timeout = os.environ.get("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", CONNECT_TIMEOUT)
        client: Any = distributed.Client
        try:
            self._client = client(address, timeout=timeout, set_as_default=False)
        except Exception as error:  # a bad address, a certificate and a peer each raise their own
            raise UnavailableError(
                f"cannot reach the scheduler at {one_line(address)}: {_cause(error)}"
            ) from None

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=5)

    def _lost(self, error: BaseException) -> HeaptrialError:
        return HeaptrialError(
            f"lost the scheduler ({_cause(error)}); finished trials are kept, "
            "and --resume runs the rest"
        )

    def workers(self) -> dict[str, int]:
        """The threads of each, by address."""
        try:
            return dict(self._client.nthreads())
        except Exception as error:
            raise self._lost(error) from None

    def ask(self, worker: str, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return self._client.run(off_the_loop, function, *arguments, workers=[worker])[worker]
        except Exception as error:
            raise HeaptrialError(_cause(error)) from None

    def start(
        self, worker: str, function: Callable[[Any], Any], argument: object, outcomes: Outcomes
    ) -> object:
        """Returns a ticket, which arrives in `outcomes` with the result or the exception."""
        try:
            # Equal calls are still separate trials, which `pure` would merge.
            future = self._client.submit(function, argument, workers=[worker], pure=False)
        except Exception as error:
            raise self._lost(error) from None

        def wait() -> None:
            try:
                outcomes.put((future, future.result()))
            except BaseException as error:
                outcomes.put((future, HeaptrialError(_cause(error))))

        # On a thread, since Dask waits for ever for a task whose only worker has gone.
        threading.Thread(target=wait, daemon=True).start()
        return future

    def abandon(self, ticket: Any) -> None:
        with suppress(Exception):
            ticket.cancel()
