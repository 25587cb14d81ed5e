bloomgate(1)

; SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

# NAME

bloomgate - block addresses, domains and URLs in the kernel

# SYNOPSIS

*bloomgate* [_COMMAND_] [_OPTION_]... [_OPERAND_]...

# DESCRIPTION

*bloomgate* is the client of *bloomgated*(8). Only root may change anything,
except a set that was given to a group. The *bloomgate* group may read.

A _KEY_ is an address, a prefix, a range, a domain or a URL. A domain covers its
subdomains. A URL covers that exact host, with its path as a prefix. In place of
keys, *-* reads them from standard input, one a line. A _TIME_ is written as
30s, 10m, 1h30m or 7d.

Where rules disagree, the order is protection, allow, ban, drop, flag.
Protection covers the host's own addresses, gateways and resolvers.

# STATE

*status* [*--check*]
	Show interfaces, lists, filter health and what needs attention. This is
	the default command. With *--check*, exit with 1 if anything needs
	attention.

*doctor*
	Check the kernel, the links and what else is on them, and say what to do
	about each finding. It needs root, but no daemon. Exit with 1 if anything
	is not being filtered as asked.

*top*
	A live view of rates, offenders, lists and filters; *q* quits. Without a
	terminal it prints one view, measured over a second.

*watch* [*--new*]
	Print drops and flags as they happen: time, verdict, interface,
	direction, transport, source, destination, protocol, key, list and rule.
	Under a flood it prints a sample, and says how many it left out.

*metrics*
	Print the Prometheus metrics.

*verify*
	Compare the kernel's copy of the rules with the store.

# INTERFACES

*attach* _IFACE_ [*--mode* _MODE_] [*--force*]
	Filter an interface in both directions, now and after restarts. _IFACE_
	may be a pattern such as 'ppp\*'.

*detach* _IFACE_|*--all*
	Stop filtering it. This works with the daemon down.

*pause* _TIME_
	Flag instead of dropping for a while. The kernel ends the pause by itself.

*resume*
	End a pause early.

# LISTS

*push* _NAME_ _FILE_|_URL_|*-*
	Create or replace a list, and return once the kernel enforces it. A list
	keeps its options unless new ones are given. It takes *--action*,
	*--direction*, *--silent*, *--as-is*, *--every*, *--format*, *--column*,
	*--header*, *--proxy*, *--dry-run*, *--confirm* and *--force*.

*confirm*
	Keep what was pushed with *--confirm*.

*refresh* [_NAME_] [*--force*]
	Read lists from their URLs or declared files now.

*lists*
	Show the lists.

*show* _NAME_
	Print a list's rules.

*remove* _NAME_ [*--force*]
	Remove a list.

*versions*
	Show the history.

*diff* [_A_ [_B_]]
	Show what changed from version _A_ to _B_, or to now.

*rollback* [_VERSION_] [*--list* _NAME_] [*--force*]
	Go back to that version, or undo the last change. Bans and allows stay.

# BANS

*ban* _KEY_... [*--ttl* _TIME_] [*--owner* _NAME_] [*--force*]
	Drop these at once, with no rebuild. Banning again extends a ban.

*allow* _KEY_... [*--ttl* _TIME_] [*--owner* _NAME_]
	Let these through, whatever lists and bans say.

*unban*, *unallow* _KEY_...|*--all* [*--owner* _NAME_] [*--force*]
	End one owner's bans or allows. With *--force*, end every owner's.

*bans* [*--owner* _NAME_]
	Print bans and allows: key, kind, time left and owner.

# QUESTIONS

*check* _KEY_...
	Print each key with the kernel's verdict, the list and the rule.

*why* _KEY_
	Show every list, ban and protection that matches, and which one wins.

*replay* _FILE_|*-*
	Show what the rules would do to a packet capture.

*squid-helper* [*--fail-open*]
	Answer Squid's external ACL lookups for *%URI*, with OK for what is to be
	dropped.

# SETS

A set tells programs whether a key, which may be any text, has been seen.

*set new* _NAME_
	Make a set. It takes *--kind*, *--keys*, *--rate*, *--approximate* and
	*--group*.

*set add* _NAME_ _KEY_... [*--print-new*], *set del* _NAME_ _KEY_...
	Add or delete keys.

*set check* _NAME_ _KEY_...
	Print each key with yes or no; maybe or no for an approximate set.

*set list*, *set info* _NAME_
	Show the sets, or one set's size, health and snapshots.

*set rebuild* _NAME_ [*--kind* _KIND_] [*--keys* _N_] [*--rate* _P_]
	Build a new filter from the set's keys.

*set snapshot* _NAME_, *set rollback* _NAME_ [_SNAPSHOT_]
	Keep a copy, or return to one; the newest by default.

*set remove* _NAME_
	Remove a set and its snapshots.

*size* *--keys* _N_ *--rate* _P_ [*--kind* _KIND_]
	Show the memory that each kind of filter would take. It needs no daemon.

# FLEETS

*fleet*
	Show each host's revision, lag and last error.

*fleet keygen* _FILE_
	Write a new signing key, and print its public half.

*fleet repair*
	Publish this host's state again, to a store that has lost or damaged it.

*fleet leave*
	Drop the fleet's lists, bans and allows, once [fleet] has been removed.

# OPTIONS

*--action* drop|flag|allow
	What the list does. *flag* lets a packet through, counts it and reports it.

*--all*
	Every interface, or all of an owner's bans or allows.

*--approximate*
	Keep only the filter. Such a set cannot delete keys.

*--as-is*, *--no-as-is*
	Keep the private blocks, connected subnets and over-broad rules that a
	list otherwise loses.

*--column* _NAME_|_N_
	The CSV column that holds the rules.

*--confirm* _TIME_
	Roll back unless *bloomgate confirm* follows in time.

*--direction* both|from|to
	*from* stops conversations that a listed address starts, and admits its
	replies to ours. *to* is the mirror.

*--dry-run*
	Show what would change, and change nothing.

*--every* _TIME_|off
	Download the URL again this often.

*--fail-open*
	Let Squid's requests pass while the daemon cannot be asked. By default
	they are refused.

*--fleet*
	Publish a push, removal, rollback, ban or allow to every host of the fleet.

*--force*
	Go ahead where a safety check would refuse, as it does for a list that
	shrinks sharply or a change that cuts off your SSH session.

*--format* _FORMAT_
	The list's syntax, where it cannot be detected: plain, urls, hosts,
	adblock, dnsmasq, unbound, rpz, dshield, p2p, ipset, nftables, csv or json.

*--group* _GROUP_
	Let this group use and change the set.

*--header* '_NAME_: _VALUE_'|@_FILE_
	Send this secret header with the download.

*--json*
	Print the result as JSON, or a stream as JSON lines.

*--keys* _N_
	Size the filter for this many keys, such as 20M.

*--kind* bloom|blocked|counting|scalable|cuckoo
	The kind of filter.

*--list* _NAME_
	Only this list.

*--mode* auto|native|generic|tc
	How to filter incoming packets: XDP in the driver, generic XDP, or tc.
	auto takes XDP where it costs the host nothing, and tc elsewhere.

*--new*
	Show each address, name or URL only the first time.

*--owner* _NAME_
	Who holds the ban or allow. A key stays while any owner holds it.

*--print-new*
	Print only the keys that were absent.

*--proxy* _URL_
	Download through this proxy.

*--rate* _P_
	The filter's false-positive rate; 0.01 by default.

*--silent*, *--no-silent*
	Drop names without a TCP reset or a DNS refusal.

*--ttl* _TIME_
	End by itself, even with the daemon down.

*-h*, *--help*, *-V*, *--version*
	Show the commands, a command's options, or the release.

# EXIT STATUS

0 for success and 2 for an error. *check* and *set check* give 1 when no key
matched, and *status --check* and *doctor* when anything needs attention.

*push*, *ban*, *refresh* and *resume* succeed with a warning when no interface is
being filtered, or during a pause.

# ENVIRONMENT

*BLOOMGATE_DIR*
	The directory of the instance to talk to; see *bloomgated*(8).

# EXAMPLES

```
bloomgate attach eth0
bloomgate push abuse https://feeds.example/abuse.txt --every 6h
bloomgate ban 192.0.2.7 --ttl 10m
bloomgate watch --new
```

# SEE ALSO

*bloomgated*(8), *bloomgate.conf*(5)
