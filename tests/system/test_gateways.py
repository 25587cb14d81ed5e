# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Every way that a route can name its next hop protects that address."""

import pytest

from lab import wait_for

HOP, HOP6 = "198.18.0.77", "2001:db8:ffff::77"


def test_gateways_behind_nexthop_objects(net):
    gate, host = net.gate, net.host
    hops = [HOP, "198.18.0.78", HOP6]
    net.peer.ip(*(f"addr add {hop} dev eth0" for hop in hops))
    host.sysctl("ipv4/nexthop_compat_mode", 0)
    gate.push("abuse", hops)
    host.ip(f"nexthop add id 1 via {HOP} dev eth0", f"nexthop add id 6 via {HOP6} dev eth0",
            "nexthop add id 9 group 1", "route add 203.0.113.0/24 nhid 9",
            "route add 2001:db8:5::/48 nhid 6")
    wait_for(lambda: gate.verdicts(*hops) == ["pass", "drop", "pass"])
    assert "a gateway" in gate("ban", HOP, status=2).stderr
    gate.kill()
    gate.start()
    assert [net.receives_from(hop) for hop in hops] == [True, False, True]
    # No route changes here, so the only news is the object's own.
    host.ip("nexthop replace id 1 via 198.18.0.78 dev eth0")
    wait_for(lambda: gate.verdicts(*hops) == ["drop", "pass", "pass"])
    host.ip("nexthop del id 6")
    wait_for(lambda: gate.verdicts(*hops) == ["drop", "pass", "drop"])


@pytest.mark.parametrize("command, hop", [
    (f"route add default via {HOP} table 1000", HOP),
    (f"route add 10.0.0.0/8 via inet6 {HOP6}", HOP6),
    (f"route add 10.0.0.0/8 encap ip id 1 dst {HOP} dev eth0", HOP),
    (f"route add 10.0.0.0/8 encap ip6 id 1 dst {HOP6} dev eth0", HOP6),
    (f"route add 10.0.0.0/8 nexthop dev lo nexthop encap ip id 1 dst {HOP} dev eth0", HOP),
    (f"route add 10.0.0.0/8 encap seg6 mode encap segs {HOP6},2001:db8::9 dev eth0", HOP6),
    (f"route add fd00::1 encap seg6local action End.DX4 nh4 {HOP} dev eth0", HOP),
    (f"route add fd00::1 encap seg6local action End.X nh6 {HOP6} dev eth0", HOP6),
    (f"route add fd00::1 encap seg6local action End.B6.Encaps srh segs {HOP6},2001:db8::9 dev eth0",
     HOP6),
    (f"nexthop add id 1 encap ip id 1 dst {HOP} dev eth0", HOP),
    (f"nexthop add id 1 via {HOP} fdb", HOP)])
def test_other_kinds_of_next_hop(net, command, hop):
    net.gate.push("abuse", [hop, "2001:db8::9"])
    added = net.host.run("ip", *command.split(), check=False)
    if "not supported" in added.stderr or "CONFIG_LWTUNNEL" in added.stderr:
        pytest.skip("the kernel lacks this kind of route")
    assert not added.returncode, added.stderr
    wait_for(lambda: net.gate.verdicts(hop, "2001:db8::9") == ["pass", "drop"])
