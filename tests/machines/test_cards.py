# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Emulated cards with their real drivers, set up as at boot: bloomgate comes first."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from flood import addresses
from hooks import link_of, load_modules, xdp_of
from lab import Pair, wait_for

LISTED, CLEAN = "192.0.2.7", "192.0.2.8"
DRIVERS = ["igb", "e1000e", "virtio_net"]


def cards_of(driver):
    return sorted(link.name for link in Path("/sys/class/net").iterdir()
                  if (link / "device/driver").resolve().name == driver)


class CardPair(Pair):
    """The host's card is `eth0`, down and unconfigured until boot() is called."""

    def __init__(self, lab, driver):
        self.cards = cards_of(driver)
        if len(self.cards) != 2:
            pytest.skip(f"this machine has no pair of {driver} cards")
        super().__init__(lab)

    def connect(self):
        for host, card in zip((self.host, self.peer), self.cards):
            subprocess.run(["ip", "link", "set", card, "netns", host.name, "name", "eth0"],
                           check=True)
            self.lab.cleanup.callback(self._give_back, host, card)

    @staticmethod
    def _give_back(host, card):
        host.ip("link set eth0 down", "link set eth0 nomaster", "link set eth0 xdp off",
                "link set eth0 mtu 1500", f"link set eth0 netns 1 name {card}")

    def boot(self, link="eth0", mtu=1500):
        self.peer.ip(f"link set eth0 mtu {mtu} up", f"addr add {self.GATEWAY}/24 dev eth0")
        self.host.ip(f"link set {link} mtu {mtu} up", f"addr add {self.US}/24 dev {link}",
                     f"route add default via {self.GATEWAY}")
        self.await_carrier()

    def await_carrier(self):
        wait_for(lambda: not self.host.run("ping", "-c1", "-W1", self.GATEWAY,
                                           check=False).returncode, "the link")

    def offloads(self):
        return self.host.run("ethtool", "-k", "eth0").stdout

    def carrier_changes(self):
        link, = json.loads(self.host.run("ip", "-j", "-s", "-s", "link", "show", "eth0").stdout)
        return link["stats64"]["tx"]["carrier_changes"]

    def assert_filters(self, size=8):
        assert self.receives_from(CLEAN, size) and self.reaches(CLEAN)
        assert not self.receives_from(LISTED, size) and not self.reaches(LISTED)


def change_everything(gate):
    gate.push("large", addresses(260000), "--direction", "from")
    gate("ban", "bad.example")
    gate.kill()
    gate.start()


@pytest.mark.parametrize("driver", DRIVERS)
def test_auto_costs_a_card_nothing(lab, driver):
    pair = CardPair(lab, driver)
    offloads = pair.offloads()
    gate = pair.gate.start()
    gate.push("abuse", [LISTED])
    assert pair.offloads() == offloads
    pair.boot(mtu=9000)
    changes = pair.carrier_changes()
    pair.assert_filters(8000)
    change_everything(gate)
    pair.assert_filters()
    assert pair.carrier_changes() == changes
    assert ("native_cost" in link_of(gate)) == (driver != "e1000e")
    gate("doctor")


@pytest.mark.parametrize("driver", DRIVERS)
def test_an_empty_bond_takes_any_card_later(lab, driver):
    pair = CardPair(lab, driver)
    load_modules(pair.host, "bonding max_bonds=0")
    gate = pair.gate.start("-i", "bond0", "-i", "eth*")
    gate.push("abuse", [LISTED])
    pair.host.ip("link add bond0 type bond mode active-backup")
    wait_for(lambda: link_of(gate, "bond0")["attached"])
    pair.host.ip("link set eth0 master bond0")
    pair.boot("bond0", 9000)
    pair.assert_filters(8000)
    assert link_of(gate, "bond0")["ingress"]["drop"]["packets"] == 1
    gate("verify")


@pytest.mark.parametrize("driver", ["igb", "virtio_net"])
@pytest.mark.parametrize("dispatcher", [True, False])
def test_native_mode_disturbs_a_card_only_once(lab, driver, dispatcher):
    pair = CardPair(lab, driver)
    pair.gate.environment["LIBXDP_SKIP_DISPATCHER"] = str(int(not dispatcher))
    pair.gate.arguments += ("--mode", "native")
    gate = pair.gate.start()
    gate.push("abuse", [LISTED])
    pair.boot()
    before = xdp_of(pair.host), pair.carrier_changes()
    assert (link_of(gate)["mode"], link_of(gate)["dispatcher"]) == ("native", dispatcher)
    change_everything(gate)
    pair.assert_filters()
    assert (xdp_of(pair.host), pair.carrier_changes()) == before
    if driver == "igb":
        # What status says that native mode costs.
        assert pair.host.run("ip", "link", "set", "eth0", "mtu", "9000", check=False).returncode


def test_a_bond_that_refused_xdp_is_not_asked_again(lab):
    pair = CardPair(lab, "igb")
    load_modules(pair.host, "bonding max_bonds=0", "dummy numdummies=0")
    pair.host.ip("link add bond0 type bond mode active-backup", "link set eth0 master bond0",
                 "link add spare type dummy", "link set spare master bond0")
    pair.boot("bond0")
    pair.gate.configure("[interface bond0]\nmode = native\n")
    gate = pair.gate.start("--metrics", "off")
    assert link_of(gate, "bond0")["mode"] == "tc" and "problem" in link_of(gate, "bond0")
    pair.await_carrier()
    changes = pair.carrier_changes()
    gate("ban", "bad.example")
    time.sleep(5)
    assert pair.carrier_changes() == changes
    pair.host.ip("link del spare")
    wait_for(lambda: link_of(gate, "bond0")["mode"] == "native")
