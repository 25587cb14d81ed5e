# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""libbloomgate as another program meets it: installed, linked, and on another byte order."""

import os
import re
import shutil
import subprocess

import pytest

from transcripts import ROOT, check_transcript, code_blocks

FIXTURES = ROOT / "tests/fixtures/filters"
KINDS = ("bloom", "blocked", "counting", "scalable", "cuckoo")


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    output("make", "-C", ROOT, "install-library", "PREFIX=/opt/bg", f"DESTDIR={stage}")
    return stage


@pytest.fixture
def environment(stage):
    return os.environ | {"PKG_CONFIG_PATH": f"{stage}/opt/bg/lib/pkgconfig",
                         "PKG_CONFIG_SYSROOT_DIR": str(stage),
                         "LD_LIBRARY_PATH": f"{stage}/opt/bg/lib"}


def assert_matches_reference_files(*program):
    assert (FIXTURES / "bloom.filter").stat().st_size % 8
    for kind in KINDS:
        stored = FIXTURES / f"{kind}.filter"
        assert output(*program, kind, stored) == stored.read_bytes(), kind


def test_the_examples_in_the_docs_run(tmp_path, environment):
    (tmp_path / "first.c").write_text(code_blocks("library.md", "c")[0])
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    blocks = code_blocks("library.md", "console")
    assert blocks
    for block in blocks:
        check_transcript(block, tmp_path, environment)


def test_the_shared_library_exports_its_header_and_needs_only_libc(stage):
    library = stage / "opt/bg/lib/libbloomgate.so"
    header = (stage / "opt/bg/include/bloomgate/filter.h").read_text()
    symbols = output("nm", "-D", "--defined-only", "-j", library, text=True).split()
    assert set(symbols) == set(re.findall(r"\b(bg_filter_\w+)\(", header))
    needed = re.findall(r"NEEDED.*\[(\w+)\.", output("readelf", "-d", library, text=True))
    assert set(needed) == {"libc", "libm"}


def test_a_static_program_writes_the_reference_files(tmp_path, environment):
    flags = output("pkg-config", "--static", "--cflags", "--libs", "bloomgate", env=environment)
    output("cc", "-static", FIXTURES / "reference.c", *flags.split(), "-o", tmp_path / "reference")
    assert_matches_reference_files(tmp_path / "reference")


@pytest.mark.skipif(not (shutil.which("s390x-linux-gnu-gcc") and shutil.which("qemu-s390x")),
                    reason="needs gcc-s390x-linux-gnu and qemu-user")
def test_a_big_endian_program_writes_the_reference_files(tmp_path):
    output("s390x-linux-gnu-gcc", "-static", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/user",
           FIXTURES / "reference.c", *(ROOT / "user/filter").glob("*.c"), "-lm",
           "-o", tmp_path / "reference")
    assert_matches_reference_files("qemu-s390x", tmp_path / "reference")
