"""Instructions, as the service's decoder describes them in docker/softticks/describe.cc."""

import json
from typing import NotRequired, TypedDict

import gdb

LONGEST = 15


class Operand(TypedDict):
    type: NotRequired[str]
    base: NotRequired[str]
    segment: NotRequired[str]
    value: NotRequired[int]


class Instruction(TypedDict):
    address: int
    mnemonic: str
    operands: list[Operand]


def instructions(start: int, count: int) -> list[Instruction]:
    inferior = gdb.selected_inferior()
    raw = bytes(inferior.read_memory(start, count * LONGEST))
    decoded: list[Instruction] = json.loads(bytes.fromhex(inferior.connection.send_packet(f"qrrscope.decode:{start:x},{raw.hex()}").decode()))
    return decoded[:count]
