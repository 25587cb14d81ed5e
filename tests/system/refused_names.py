# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A copy of the daemon whose name programs the kernel's verifier refuses."""

import re
import shutil
import struct
from pathlib import Path

from lab import BUILD

BPF_OBJECT = re.compile(rb"\x7fELF\x02\x01.{10}\x01\x00\xf7\x00", re.DOTALL)
SHT_SYMTAB = 2
# r0 = r9, which nothing has set at the start of a program.
BAD_INSTRUCTION = bytes([0xbf, 0x90, 0, 0, 0, 0, 0, 0])
CAUSE = "R9 !read_ok"


def _starts_of_name_programs(binary):
    for base in (match.start() for match in BPF_OBJECT.finditer(binary)):
        table, size, count = struct.unpack_from("<Q10xHH", binary, base + 40)
        sections = [struct.unpack_from("<4xI16xQQI", binary, base + table + size * index)
                    for index in range(count)]
        _, offset, length, strings = next(each for each in sections if each[0] == SHT_SYMTAB)
        for symbol in range(base + offset, base + offset + length, 24):
            name, section, value = struct.unpack_from("<I2xHQ", binary, symbol)
            if binary.startswith(b"bg_names\0", base + sections[strings][1] + name):
                yield base + sections[section][1] + value


def start_with_refused_names(gate, *arguments):
    directory = gate.host.lab.directory()
    for program in ("bloomgated", "bloomgate-fetch"):
        shutil.copy(BUILD / program, directory)
    daemon = directory / "bloomgated"
    binary = bytearray(daemon.read_bytes())
    starts = list(_starts_of_name_programs(bytes(binary)))
    assert len(starts) == 2, "one for XDP and one for tc"
    for start in starts:
        binary[start:start + len(BAD_INSTRUCTION)] = BAD_INSTRUCTION
    daemon.write_bytes(binary)
    return gate.start(*arguments, wrapper=("sh", "-c", 'shift; exec "$0" "$@"', daemon))


def mend_names(gate):
    """Puts the right instructions back into the running copy."""
    process, binary = Path(f"/proc/{gate.process.pid}"), (BUILD / "bloomgated").read_bytes()
    mappings = [line.replace("-", " ", 1).split() for line in
                (process / "maps").read_text().splitlines() if line.endswith("/bloomgated")]
    with open(process / "mem", "r+b", 0) as memory:
        for start in _starts_of_name_programs(binary):
            for first, end, _, offset, *_ in mappings:
                address = int(first, 16) + start - int(offset, 16)
                if int(first, 16) <= address < int(end, 16):
                    memory.seek(address)
                    memory.write(binary[start:start + len(BAD_INSTRUCTION)])
