# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The order of the folders in docs/contributing.md holds, by symbols and by includes."""

import graphlib
import os
import re
import subprocess
from collections import defaultdict

import pytest

from lab import BUILD, ROOT

# Each holds one algorithm in several files, which call each other.
MAY_HAVE_CYCLES = {"user/rule", "user/filter"}


@pytest.fixture(scope="module")
def order():
    table = (ROOT / "docs/contributing.md").read_text()
    return re.findall(r"^\| `(user/[a-z/]*)/` \|", table, re.M)


def folder_of(source, order):
    folder = source.rsplit("/", 1)[0]
    folder = "user/rule" if folder.startswith("user/rule/") else folder
    assert folder in order, f"docs/contributing.md does not list {folder}/"
    return folder


@pytest.fixture(scope="module")
def symbols():
    """By source file: the (name, kind, section) of each symbol of its object."""
    found = {}
    objects = {str(BUILD / "obj" / name.with_suffix(".o")): str(name) for name in (
        path.relative_to(ROOT) for path in (ROOT / "user").rglob("*.c"))
        if not name.stem.endswith("absent")}
    listing = subprocess.run(["nm", "--format=sysv", *filter(os.path.exists, objects)], check=True,
                             text=True, capture_output=True).stdout
    for part in listing.split("Symbols from ")[1:]:
        rows = [[cell.strip() for cell in line.split("|")] for line in part.splitlines()]
        found[objects[part.split(":")[0]]] = [(row[0], row[2], row[6]) for row in rows if row[1:]]
    assert len(found) > 100
    return found


@pytest.fixture(scope="module")
def calls(symbols):
    """By source file: the files whose symbols it uses."""
    homes = {name: source for source, rows in symbols.items() for name, kind, _ in rows
             if kind in "TDRB" and name.startswith("bg_")}
    return {source: {homes[name] for name, kind, _ in rows if kind == "U" and name in homes}
            for source, rows in symbols.items()}


def includes():
    return {str(path.relative_to(ROOT)): {
        f"user/{name}" for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M)
        if (ROOT / "user" / name).exists()} for path in (ROOT / "user").rglob("*.[ch]")}


def test_a_folder_uses_only_those_above_it(order, calls):
    assert [f"{user} uses {used}" for uses in (calls, includes()) for user in uses
            for used in uses[user]
            if order.index(folder_of(used, order)) > order.index(folder_of(user, order))] == []


def test_no_files_form_a_cycle(order, calls):
    by_folder = defaultdict(dict)
    for source, used in calls.items():
        by_folder[folder_of(source, order)][source] = used
    for folder in by_folder.keys() - MAY_HAVE_CYCLES:
        graphlib.TopologicalSorter(by_folder[folder]).prepare()


def test_only_the_routes_know_http(calls):
    assert {user for uses in (calls, includes()) for user in uses
            if any(used.startswith("user/http/") for used in uses[user])
            and not user.startswith(("user/http/", "user/daemon/api/"))} == {"user/daemon/serve.c"}


def test_the_daemons_parts_have_no_static_state(symbols):
    assert [(source, name.split(".")[0]) for source, rows in symbols.items()
            if source.startswith(("user/daemon/", "user/http/", "user/config/", "user/model/"))
            for name, _, section in rows
            if re.match(r"\.(bss|data)(?!\.rel\.ro)", section)
            and not name.startswith(("__compound_literal", "__odr_asan"))] == [
        ("user/daemon/serve.c", "daemon")]
