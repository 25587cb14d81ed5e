# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What is on a link's hooks, read without bloomgate. Debian 12's tools do not know tcx."""

import ctypes
import json
import os
import platform
import re
import struct
from pathlib import Path

import pytest

EMULATED = "BLOOMGATE_EMULATED" in os.environ
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
PROG_LOAD, PROG_DETACH, PROG_GET_FD, OBJ_GET_INFO, PROG_QUERY, LINK_CREATE = 5, 9, 13, 15, 16, 28
MAP_GET_NEXT_ID, MAP_GET_FD = 12, 14
TCX = {"ingress": 46, "egress": 47}
SCHED_CLS, BEFORE = 3, 8
TCX_NEXT, TCX_ACCEPT, TCX_DROP = -1, 0, 2

_libc = ctypes.CDLL(None, use_errno=True)


def _bpf(command, layout, *fields):
    """The result, or -1, and the attribute as the kernel left it."""
    attribute = ctypes.create_string_buffer(struct.pack(layout, *fields), 160)
    return _libc.syscall(SYS_BPF, command, attribute, len(attribute)), attribute.raw


def _name(get_fd, number, offset):
    fd, _ = _bpf(get_fd, "I", number)
    if fd < 0:
        return None
    info = ctypes.create_string_buffer(offset + 16)
    _bpf(OBJ_GET_INFO, "IIQ", fd, len(info), ctypes.addressof(info))
    os.close(fd)
    return info.raw[offset:].rstrip(b"\0").decode()


def image_ids():
    """Of every image in the kernel, whoever's it is."""
    number, found = 0, set()
    while True:
        failed, attribute = _bpf(MAP_GET_NEXT_ID, "I", number)
        if failed:
            return found
        number, = struct.unpack_from("I", attribute, 4)
        if _name(MAP_GET_FD, number, 24) == "bg_image":
            found.add(number)


def _link(host, name):
    return json.loads(host.run("ip", "-j", "link", "show", name).stdout)[0]


def xdp_of(host, name="eth0"):
    return _link(host, name).get("xdp")


def tcx_chain(host, side, name="eth0"):
    """The programs' names and ids in the order that they run, or None without tcx."""
    ids, index = (ctypes.c_uint32 * 64)(), _link(host, name)["ifindex"]
    with host.inside():
        failed, attribute = _bpf(PROG_QUERY, "IIIIQI", index, TCX[side], 0, 0,
                                 ctypes.addressof(ids), len(ids))
    count, = struct.unpack_from("I", attribute, 24)
    return None if failed else [(_name(PROG_GET_FD, each, 64), each) for each in ids[:count]]


def has_tcx(host):
    return tcx_chain(host, "ingress", "lo") is not None


def classic_filters(host, side, name="eth0"):
    text = host.run("tc", "filter", "show", "dev", name, side).stdout
    return [line for line in text.splitlines() if " handle " in line or " fh " in line]


def tc_programs(host, side, name="eth0"):
    """The ids of bloomgate's, by tcx or as classic filters."""
    chain = tcx_chain(host, side, name) or []
    classic = "\n".join(classic_filters(host, side, name))
    return ([number for program, number in chain if program.startswith("bg_")]
            + [int(number) for number in re.findall(r" bg_\w+:\[(\d+)\]", classic)])


def remove_tc_programs(host, name="eth0"):
    host.run("tc", "qdisc", "del", "dev", name, "clsact", check=not has_tcx(host))
    for side, kind in TCX.items():
        for _, number in tcx_chain(host, side, name) or []:
            program, index = _bpf(PROG_GET_FD, "I", number)[0], _link(host, name)["ifindex"]
            with host.inside():
                assert _bpf(PROG_DETACH, "III", index, program, kind)[0] == 0
            os.close(program)


def add_tcx_program(host, side, verdict, name="eth0"):
    """At the head of the chain. With TCX_ACCEPT it ends the chain, as Cilium's programs do."""
    code = ctypes.create_string_buffer(
        struct.pack("<BBhiBBhi", 0xb7, 0, 0, verdict, 0x95, 0, 0, 0))
    licence, index = ctypes.create_string_buffer(b"GPL"), _link(host, name)["ifindex"]
    program, _ = _bpf(PROG_LOAD, "IIQQIIQII16s", SCHED_CLS, 2, ctypes.addressof(code),
                      ctypes.addressof(licence), 0, 0, 0, 0, 0, b"stranger")
    with host.inside():
        link, _ = _bpf(LINK_CREATE, "IIII", program, index, TCX[side], BEFORE)
    assert link >= 0, os.strerror(ctypes.get_errno())
    os.close(program)
    host.lab.cleanup.callback(os.close, link)


def qdiscs(host, name="eth0"):
    return [each["kind"] for each in json.loads(
        host.run("tc", "-j", "qdisc", "show", "dev", name).stdout)]


def link_of(gate, name="eth0"):
    return next(each for each in gate.json("status")["interfaces"] if each["name"] == name)


def load_modules(host, *modules):
    """Only in a virtual machine. One that is built in, or missing, is no error."""
    if EMULATED and Path("/lib/modules", platform.release(), "modules.dep").exists():
        for module in modules:
            host.run("modprobe", *module.split(), check=False)


def require(host, what, *command):
    if host.run(*command, check=False).returncode:
        pytest.skip(f"this kernel has no {what}")


def require_device(host, kind):
    require(host, f"{kind} devices", "ip", "link", "add", f"{kind}0", "type", kind)
