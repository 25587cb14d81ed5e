/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the name parsers count. */

#include "datapath/tables/control.h"

enum { BG_MATCH_KINDS = BG_MATCH_QUIC + 1 };

/* Why something passed without being inspected in full. */
enum bg_uninspected_reason {
	BG_UNINSPECTED_MALFORMED,
	BG_UNINSPECTED_TRUNCATED,
	BG_UNINSPECTED_FRAGMENT,
	BG_UNINSPECTED_NO_NAME,
	BG_UNINSPECTED_TOO_LONG,
	BG_UNINSPECTED_FLOW_TABLE_FULL,
	BG_UNINSPECTED_REASSEMBLY_OVERFLOW,
	BG_UNINSPECTED_REASONS,
};

/* Per CPU, in map BG_NAME_STATS_MAP. */
struct bg_name_stats {
	/* Names looked up, by enum bg_match_kind and by verdict. */
	__u64 names[BG_MATCH_KINDS][BG_VERDICTS];
	/* The DNS names among them that were CNAME targets. */
	__u64 cname_targets[BG_VERDICTS];
	/* One count for each key tried, of which a name has several. */
	struct bg_gate_counts gate;
	__u64 uninspected[BG_UNINSPECTED_REASONS];
	/* TCP segments kept because they came before their turn. */
	__u64 reordered_segments;
};

#define BG_NAME_STATS_MAP "bg_n_stats"

#ifndef __bpf__
static inline const char *bg_uninspected_reason_name(enum bg_uninspected_reason reason)
{
	static const char *const names[BG_UNINSPECTED_REASONS] = {
		[BG_UNINSPECTED_MALFORMED] = "malformed",
		[BG_UNINSPECTED_TRUNCATED] = "truncated",
		[BG_UNINSPECTED_FRAGMENT] = "fragment",
		[BG_UNINSPECTED_NO_NAME] = "no_name",
		[BG_UNINSPECTED_TOO_LONG] = "too_long",
		[BG_UNINSPECTED_FLOW_TABLE_FULL] = "flow_table_full",
		[BG_UNINSPECTED_REASSEMBLY_OVERFLOW] = "reassembly_overflow",
	};

	return names[reason];
}
#endif
