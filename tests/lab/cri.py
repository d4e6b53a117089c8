"""A CRI client that takes and returns dictionaries, shaped by cri.proto."""

from pathlib import Path
from typing import Any

import grpc
from google.protobuf import json_format

from .paths import LAB
from .protocol import compile_protocol
from .specs import Json


class Cri:
    def __init__(self, socket: Path) -> None:
        self._messages = compile_protocol(LAB, "cri.proto")
        self._service = self._messages.pool.FindServiceByName("runtime.v1.RuntimeService")
        self._channel = grpc.insecure_channel(f"unix://{socket}", [("grpc.default_authority", "localhost")])

    def call(self, name: str, **request: Any) -> Json:
        """As in protobuf's JSON form, 64-bit numbers come back as strings."""
        method = self._service.methods_by_name[name]
        message = json_format.ParseDict(request, self._messages.GetPrototype(method.input_type)())
        send = self._channel.unary_unary(f"/{self._service.full_name}/{name}")
        try:
            reply = send(message.SerializeToString(), timeout=120, wait_for_ready=True)
        except grpc.RpcError as error:
            raise OSError(f"CRI {name}: {error.details()}") from None
        fields: Json = json_format.MessageToDict(
            self._messages.GetPrototype(method.output_type).FromString(reply),
            including_default_value_fields=True,
            preserving_proto_field_name=True,
        )
        return fields

    def sandboxes(self) -> list[Json]:
        return list(self.call("ListPodSandbox")["items"])

    def containers(self) -> list[Json]:
        return list(self.call("ListContainers")["containers"])

    def status(self, container_id: str) -> Json:
        return dict(self.call("ContainerStatus", container_id=container_id)["status"])

    def resources(self, container_id: str) -> dict[str, int]:
        """The limits that the runtime has on record."""
        stored = self.status(container_id)["resources"]["linux"]
        return {name: int(value) for name, value in stored.items() if name != "unified"}

    def close(self) -> None:
        self._channel.close()
