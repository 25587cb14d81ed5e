# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
import os

import pytest

from lab import Lab, Pair


@pytest.fixture
def lab():
    if os.geteuid():
        pytest.skip("needs root")
    made = Lab()
    yield made
    # pytest shows this only for a test that failed.
    for gate in made.gates:
        if gate.log_path.exists():
            print(gate.log())
    made.close()


@pytest.fixture
def gate(lab):
    """A running daemon in a namespace of its own, attached to nothing."""
    return lab.gate(lab.host()).start()


@pytest.fixture
def pair(lab):
    """A host and its peer, with the daemon not yet started."""
    return Pair(lab)


@pytest.fixture
def net(pair):
    """The same, with the daemon attached."""
    pair.gate.start()
    return pair
