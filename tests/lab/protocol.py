"""Protocol messages, compiled when they are first needed."""

import functools
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from . import host
from .paths import REPOSITORY


@functools.cache
def compile_protocol(root: Path, file: str) -> Any:
    """A message factory, whose `pool` knows the file and all that it imports."""
    with tempfile.NamedTemporaryFile() as compiled:
        host.run("protoc", f"--proto_path={root}", "--include_imports", "-o", compiled.name, file)
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read())
    pool: Any = descriptor_pool.DescriptorPool()
    for each in files.file:
        pool.Add(each)
    return message_factory.MessageFactory(pool)


def message_type(name: str) -> Any:
    """Of the protocol between daemons and the aggregator."""
    messages = compile_protocol(REPOSITORY, "agent/api/fleet.proto")
    return messages.GetPrototype(messages.pool.FindMessageTypeByName(f"plimsoll.v1.{name}"))
