bloomgated(8)

; SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

# NAME

bloomgated - enforce bloomgate's lists in the kernel

# SYNOPSIS

*bloomgated* [_OPTION_]...

# DESCRIPTION

*bloomgated* stores lists and bans, compiles them for its XDP and tc programs,
and keeps those attached. It runs as root in the foreground, logs to standard
error, and gives up the capabilities that it does not need. Feeds are downloaded
and parsed by a separate program that runs as nobody.

Filtering goes on while the daemon is stopped or dead; only new QUIC handshakes
need it. A daemon that starts replaces the attached programs without a gap. To
end filtering, use *bloomgate detach*.

It enforces the last good state in spite of a mistake in the configuration, a
state disk that is full or read-only, or an address or socket that it cannot
listen on. The log and *bloomgate status* say what is wrong.

# OPTIONS

*-c*, *--config* _FILE_
	Read this configuration file.

*-i*, *--interface* _IFACE_
	Attach to this interface or pattern, and remember it. May be repeated.

*--mode* auto|native|generic|tc
	How to filter incoming packets.

*--metrics* _ADDR_:_PORT_|off
	Where to serve /metrics and /healthz; 127.0.0.1:9827 by default.

*--check-config*
	Check the configuration, and exit.

*--detach* _PATTERN_
	Detach, and exit. *bloomgate detach* runs this when the daemon is down.

*--doctor* running|stopped
	What *bloomgate doctor* runs.

*--keygen* _FILE_
	What *bloomgate fleet keygen* runs.

*-h*, *--help*, *-V*, *--version*
	Show the options, or the release.

# SIGNALS

*SIGHUP*
	Read the configuration again. A file with a mistake changes nothing.

*SIGINT*, *SIGTERM*
	Exit, and leave the programs attached.

# ENVIRONMENT

*BLOOMGATE_DIR*
	Keep configuration, state and socket in this directory, as an instance
	that can run beside others.

*NOTIFY_SOCKET*
	Told READY=1 once the stored version is in force.

# FILES

_/etc/bloomgate/bloomgate.conf_
	The configuration.

_/var/lib/bloomgate/_
	Lists, their history, bans and sets.

_/run/bloomgate/bloomgate.sock_
	The HTTP and JSON API.

# SEE ALSO

*bloomgate*(1), *bloomgate.conf*(5)
