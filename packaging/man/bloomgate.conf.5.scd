bloomgate.conf(5)

; SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

# NAME

bloomgate.conf - the configuration of bloomgated

# DESCRIPTION

_/etc/bloomgate/bloomgate.conf_ has sections of _key_ = _value_ lines. A comment
starts with # or ;. The file is optional. What it declares, *bloomgate*(1)
refuses to edit.

*bloomgated --check-config* checks it, and SIGHUP applies it. While the file has
a mistake, the daemon runs on the last good one, even after a restart, and
*bloomgate status* says so.

# [daemon]

*metrics* = _ADDR_:_PORT_|off
	Where /metrics and /healthz are served; 127.0.0.1:9827 by default. A
	change needs a restart. An address that is set and cannot be had is tried
	again each second.

*history* = _N_
	How many versions are kept, from 2 to 1000; 20 by default.

# [filter]

*target_rate* = _P_
	The share of clean lookups that may get past a Bloom filter to the exact
	table; 0.01 by default. It affects speed and memory, never a verdict.

*fill_alarm* = _P_
	A filter is rebuilt larger when more than this share of its bits is set;
	0.7 by default.

# [events]

*log* = yes|no
	Log drops and flags; no by default.

*log_rate* = _N_
	The most lines that are logged in a second; 20 by default.

# [protect]

*address* = _PREFIX_...
	Addresses that no list or ban may cut off. May be repeated.

# [names]

*exempt_client* = _PREFIX_...
	Clients whose requests are not judged by name. May be repeated.

# [quic]

*when_down* = drop|pass
	What happens to new QUIC handshakes while the daemon is down. The default
	is drop, after which browsers use TCP.

# [interface NAME]

Filters the interface, or all that match a pattern such as ppp\*.

*mode* = auto|native|generic|tc
	How to filter incoming packets; auto by default.

# [list NAME]

*source* = _FILE_|_URL_
	Required. A relative path starts at this file's directory.

*every* = _TIME_
	Read the source again this often.

*action* = drop|flag|allow++
*direction* = both|from|to++
*silent* = yes|no++
*as_is* = yes|no++
*format* = _FORMAT_++
*column* = _NAME_|_N_++
*header* = _NAME_: _VALUE_|@_FILE_++
*proxy* = _URL_
	As the options of the same names in *bloomgate*(1).

# [fleet]

Shares lists and bans through NATS JetStream. Without this section nothing
connects. A relative path starts at this file's directory.

*name* = _NAME_
	Required. The fleet.

*server* = _HOST_[:_PORT_]...
	Required. No rule cuts these off. May be repeated.

*trust* = _KEY_...
	Required. Public keys whose changes are accepted. May be repeated.

*signing_key* = _FILE_
	From *bloomgate fleet keygen*. Without it the host only follows.

*host* = _NAME_
	This host in *bloomgate fleet*; the host's name by default.

*ca* = _FILE_
	What the servers' certificates must chain to; the system's by default.

*user* = _NAME_++
*password_file* = _FILE_++
*credentials* = _FILE_++
*certificate* = _FILE_++
*certificate_key* = _FILE_
	A password, a NATS credentials file or a client certificate is required.

*insecure* = yes|no
	Permit a connection without TLS or credentials; no by default.

*replicas* = _N_
	Copies of the buckets that the first publisher creates; 3 by default.

*heartbeat* = _TIME_
	How often to report, and to look for a missed change; 10s by default.

*host_metrics* = yes|no
	Export metrics for every host; no by default.

# SEE ALSO

*bloomgate*(1), *bloomgated*(8)
