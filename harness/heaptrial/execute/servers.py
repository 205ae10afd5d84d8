"""Waits until a server is ready, runs its client, and stops it."""

import signal
import socket
import time
from collections.abc import Mapping

from heaptrial.execute.launcher import Launcher
from heaptrial.execute.loading import CONTAINED_ENVIRONMENT
from heaptrial.execute.processes import listens_on
from heaptrial.execute.running import Running
from heaptrial.execute.staging import Scene
from heaptrial.model import Command, Facts, Limit, Role

LOOK_EVERY_S = 0.005
ASK_EVERY_S = 0.05


def _run_plainly(clients: Launcher, command: Command) -> Facts:
    (facts,) = clients.run(command, command.argv, CONTAINED_ENVIRONMENT | command.env, 1)
    return facts


def _accepts(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(path) == 0


def _is_listening(server: Running, scene: Scene) -> bool:
    path, port = scene.values.get("socket"), scene.values.get("port")
    return (path is None or _accepts(path)) and (
        port is None or listens_on(server.processes(), int(port))
    )


def _becomes_ready(
    server: Running, scene: Scene, clients: Launcher, commands: Mapping[Role, Command]
) -> bool:
    deadline = time.monotonic() + commands[Role.CLIENT].timeout_s
    while time.monotonic() < deadline:
        is_listening = _is_listening(server, scene)
        if is_listening and (
            Role.READY not in commands or _run_plainly(clients, commands[Role.READY]).exit == 0
        ):
            return True
        if server.ends_within(ASK_EVERY_S if is_listening else LOOK_EVERY_S):
            break
    return False


def served(
    server: Running, scene: Scene, clients: Launcher, commands: Mapping[Role, Command]
) -> Facts:
    """The server's facts, with the client's as `client` if the server became ready."""
    facts = Facts()
    if _becomes_ready(server, scene, clients, commands):
        facts.client = _run_plainly(clients, commands[Role.CLIENT])
        server.send(signal.SIGTERM)
        if not server.ends_within(commands[Role.CLIENT].timeout_s):
            facts.limit = Limit.STOPPING
    elif not server.answer.done():
        facts.limit = Limit.STARTING
    server.send(signal.SIGKILL)
    return facts | server.answer.result()
