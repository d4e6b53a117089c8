"""More pods than an emulator could start: real cgroups and processes, listed by a stand-in for CRI."""

import json
import secrets
import tempfile
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from lab import Json, host
from lab.paths import REPOSITORY
from lab.runtime import CGROUPS, PARENTS

from .rig import Rig

GUEST_SOCKET = "/run/fake-runtime.sock"


class FakeRuntime:
    endpoint = f"unix://{GUEST_SOCKET}"

    def __init__(self, rig: Rig) -> None:
        self._guest = rig.guest
        self._sandboxes: list[Json] = []
        self._containers: list[Json] = []
        self._pids: dict[str, int] = {}

        socket = Path(rig.enter_context(tempfile.TemporaryDirectory())) / "cri"
        server = grpc.server(ThreadPoolExecutor(2), handlers=self._services())
        server.add_insecure_port(f"unix://{socket}")
        server.start()
        rig.callback(server.stop, None)
        self._guest.run(f"rm -f {GUEST_SOCKET}")
        self._guest.forward("-R", f"{GUEST_SOCKET}:{socket}")
        rig.callback(self._guest.cancel_forward, "-R", f"{GUEST_SOCKET}:{socket}")
        rig.callback(self._remove_pods)

    def grow_to(self, pods: int) -> None:
        """Each pod has a sandbox and one container. The QoS classes take turns."""
        parents = list(PARENTS.values())
        cgroups = {}
        for index in range(len(self._sandboxes), pods):
            uid, sandbox, container = str(uuid.uuid4()), secrets.token_hex(32), secrets.token_hex(32)
            metadata = {"name": f"pod-{index}", "namespace": "default", "uid": uid}
            self._sandboxes.append({"id": sandbox, "metadata": metadata, "state": "SANDBOX_READY"})
            self._containers.append({
                "id": container,
                "pod_sandbox_id": sandbox,
                "metadata": {"name": "app"},
                "image_ref": "crowd",
                "state": "CONTAINER_RUNNING",
            })
            for each in (sandbox, container):
                cgroups[each] = f"{CGROUPS}{parents[index % len(parents)]}/pod{uid}/{each}"
        self._guest.feed("crowd >/run/crowd.pids", "\n".join(cgroups.values()).encode())
        self._pids.update(zip(cgroups, map(int, self._guest.read("/run/crowd.pids").split()), strict=True))

    def _remove_pods(self) -> None:
        pods = f"{CGROUPS}/kubepods"
        self._guest.run(
            f"echo 1 >{pods}/cgroup.kill && while grep -q 'populated 1' {pods}/cgroup.events; do sleep 0.2;"
            f" done && find {pods} -depth -type d -path '*/pod*' -delete"
        )

    def _services(self) -> list[Any]:
        answers: dict[str, Callable[[Any], Json]] = {
            "Version": lambda _: {"runtime_name": "fake", "runtime_version": "1"},
            "ListPodSandbox": lambda _: {"items": self._sandboxes},
            "ListContainers": lambda _: {"containers": self._containers},
            "ContainerStatus": lambda request: {
                "info": {"info": json.dumps({"pid": self._pids[request.container_id]})}
            },
            "ImageStatus": lambda _: {},
        }
        protocol = _protocol()
        return [
            grpc.method_handlers_generic_handler(service.full_name, {
                method.name: _handler(method, answers[method.name])
                for method in service.methods if method.name in answers
            })
            for service in protocol.services_by_name.values()
        ]


def _protocol() -> Any:
    with tempfile.NamedTemporaryFile() as compiled:
        host.run("protoc", f"-I{REPOSITORY}", f"--descriptor_set_out={compiled.name}", "cri/runtime.proto")
        [file] = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool.FindFileByName(file.name)


def _handler(method: Any, answer: Callable[[Any], Json]) -> Any:
    messages: Any = message_factory.MessageFactory()
    request_type, reply_type = map(messages.GetPrototype, (method.input_type, method.output_type))
    return grpc.unary_unary_rpc_method_handler(
        lambda request, _: json_format.ParseDict(answer(request), reply_type()),
        request_deserializer=request_type.FromString,
        response_serializer=reply_type.SerializeToString,
    )
