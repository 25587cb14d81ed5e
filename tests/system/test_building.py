# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the build says on a machine that lacks something, and what docs/building.md says of it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import ROOT

FLEET_ONLY = {"libnats>=3.4", "hogweed"}


def make(*arguments, **environment):
    return subprocess.run([shutil.which("make"), "-s", "-C", ROOT, *arguments], text=True,
                          capture_output=True, env={"PATH": os.environ["PATH"], **environment})


def missing(result):
    return set(re.findall(r"^Missing: .* (\S+)$", result.stderr, re.MULTILINE))


def needed_libraries(tmp_path, *arguments):
    return missing(make("check-dependencies", *arguments, PKG_CONFIG_LIBDIR=tmp_path))


def test_the_manual_names_every_library_and_its_least_version(tmp_path):
    rows = re.findall(r"^\| (`.*`) \| ([\d.]+|any) \|", (ROOT / "docs/building.md").read_text(),
                      re.MULTILINE)
    assert needed_libraries(tmp_path) == {
        name + ("" if least == "any" else f">={least}")
        for names, least in rows for name in re.findall(r"`(.*?)`", names)}


def test_only_fleets_need_their_libraries(tmp_path):
    assert needed_libraries(tmp_path) - needed_libraries(tmp_path, "WITH_FLEET=0") == FLEET_ONLY


def test_without_apt_one_message_names_all_that_is_missing(tmp_path):
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("apt-get", "dpkg-query", "curl", "clang"):
            (tmp_path / program.name).symlink_to(program)
    said = make("run", "WITH_FLEET=0", f"BUILD={tmp_path}/build", PATH=tmp_path,
                PKG_CONFIG_LIBDIR=tmp_path)
    assert said.returncode and not (tmp_path / "build").exists()
    assert missing(said) == {"curl", "clang"} | needed_libraries(tmp_path, "WITH_FLEET=0")


@pytest.mark.parametrize("target, needs", [("armv7-linux-gnueabihf", "a 64-bit target"),
                                           ("s390x-linux-gnu", "a little-endian target")])
def test_an_unsupported_target_is_named(target, needs):
    said = subprocess.run(["clang", "-target", target, "-E", ROOT / "user/base/platform.h"],
                          capture_output=True, text=True)
    assert f'error: "bloomgate needs {needs}' in said.stderr
