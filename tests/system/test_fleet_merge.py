# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A merge after a power cut undoes no acknowledged change, or waits for the operator."""

import pytest

from cluster import entries, expect_error, fixtures, lists, state
from lab import wait_for
from test_fleet_store import ForgetfulServer, banned, settle

cluster, fleet = fixtures()

MANY = "\n".join(f"100.1.{n >> 8}.{n & 255}" for n in range(4000))


class Fork:
    """Two publishers share a list, a ban and an allow. The store loses what `one` does next."""

    def __init__(self, fleet):
        self.fleet, self.server = fleet, ForgetfulServer(fleet)
        self.one, self.two = self.server.publisher("one"), self.server.publisher("two")
        self.one.push("bad", ["bad.example"], "--fleet")
        self.one("ban", "192.0.2.1", "--fleet")
        self.one("allow", "192.0.2.9", "--fleet")
        fleet.converge()
        self.two.stop()
        self.server.sync()

    def lose(self):
        self.one.stop()
        self.server.lose_power()
        self.two.start()

    def merge(self):
        self.one.start()
        wait_for(lambda: "merged revision" in self.one.log(), "the merge")
        settle(self.fleet)

    def merge_on_request(self, *comebacks):
        revision = state(self.two)["revision"]
        expect_error(self.one.start(), "only 'bloomgate fleet repair' on this host merges")
        refusal = self.one("ban", "192.0.2.99", "--fleet", status=2).stderr
        assert state(self.two)["newest_revision"] == revision
        said = self.one("fleet", "repair").stderr
        assert all(each in refusal and each in said for each in comebacks), (refusal, said)
        settle(self.fleet)


@pytest.fixture
def fork(fleet):
    return Fork(fleet)


def test_removals_that_were_folded_away_are_undone_only_on_request(fork):
    fork.one("ban", "192.0.2.3", "--fleet")
    fork.lose()
    fork.two("unban", "192.0.2.1", "--fleet")
    fork.two("unallow", "192.0.2.9", "--fleet")
    fork.two("ban", "-", "--fleet", input=MANY)
    wait_for(lambda: state(fork.two)["revision"] == 7, "the fold")
    fork.merge_on_request("ban '192.0.2.1', ban '192.0.2.3', allow '192.0.2.9', which the store",
                          "more, which this host lacks")
    assert len(entries(fork.two)) == 4003


def test_a_forced_repair_is_merged_only_on_request(fork):
    for n in range(3):
        fork.one("ban", f"192.0.2.2{n}", "--fleet")
    fork.lose()
    fork.two("fleet", "repair", "--force")
    fork.two("remove", "bad", "--fleet")
    fork.two("unban", "192.0.2.1", "--fleet")
    fork.merge_on_request("list 'bad', which the store lacks", "it lifts ban '192.0.2.1'")


def test_a_manifest_without_ancestry_is_never_replaced_unasked(fleet):
    one = fleet.publisher("one")
    one("ban", "192.0.2.1", "--fleet")
    first = fleet.head()
    one("ban", "192.0.2.2", "--fleet")
    one("ban", "192.0.2.3", "--fleet")
    one.stop()
    assert fleet.ask("PURGE", "head")["success"]
    first["holds"]["tail"] += "#ban 0 fleet\n192.0.2.4\n"
    fleet.publish_manifest(first)
    expect_error(one.start(), "no common revision is known")
    one("fleet", "repair")
    wait_for(lambda: len(banned(one)) == 4, "the bans of both sides")


@pytest.mark.parametrize("is_made_anew", [False, True])
def test_a_list_stays_removed_although_a_lost_revision_changed_it(fork, is_made_anew):
    if is_made_anew:
        fork.one("remove", "bad", "--fleet")
    fork.one.push("bad", ["worse.example"], "--fleet")
    fork.lose()
    fork.two("remove", "bad", "--fleet")
    fork.merge()
    assert not lists(fork.one) and not lists(fork.two)
    assert "both changed list 'bad'" in fork.one.log()


def test_a_lost_removal_is_undone_unasked_only_by_the_last_change_of_an_operator(fork):
    fork.one("remove", "bad", "--fleet")
    fork.lose()
    fork.two.push("bad", ["worse.example"], "--fleet")
    fork.two.push("other", ["other.example"], "--fleet")
    fork.merge_on_request("list 'bad', which this host lacks")


def test_an_edit_that_seemed_to_change_nothing_outlasts_a_lost_revision(fork):
    fork.one("unban", "192.0.2.1", "--fleet")
    fork.one("unallow", "192.0.2.9", "--fleet")
    fork.one("ban", "192.0.2.3", "--fleet")
    fork.lose()
    fork.two("ban", "192.0.2.1", "192.0.2.2", "--fleet")
    fork.two("allow", "192.0.2.9", "--fleet")
    fork.two("unban", "192.0.2.3", "--fleet")
    fork.merge()
    assert banned(fork.one) == banned(fork.two) == {"192.0.2.1", "192.0.2.2", "192.0.2.9"}


def test_repeated_bans_do_not_make_the_journal_grow(fleet):
    one = fleet.publisher("one")
    for _ in range(5):
        one("ban", "-", "--fleet", input=MANY)
    wait_for(lambda: not fleet.head()["holds"]["pages"], "the fold")
    assert fleet.head()["holds"]["base"][3] < len(MANY) + 100


@pytest.mark.parametrize("where", ["one", "two"])
@pytest.mark.parametrize("is_lost", [False, True])
def test_a_rollback_after_a_merge_undoes_the_last_change(fork, where, is_lost):
    fork.one.push("bad", ["worse.example"], "--fleet")
    fork.lose()
    if is_lost:
        for n in range(3):
            fork.two("ban", f"192.0.2.2{n}", "--fleet")
    else:
        fork.two.push("last", ["last.example"], "--fleet")
    fork.merge()
    getattr(fork, where)("rollback", "--fleet")
    settle(fork.fleet)
    assert list(lists(fork.two)) == ["fleet:bad"]
    assert fork.two.verdicts("worse.example") == ["pass" if is_lost else "drop"]
