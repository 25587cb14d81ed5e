/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/hooks.h"

static enum bg_xdp_mode xdp_mode_of(enum bg_mode mode)
{
	return mode == BG_MODE_NATIVE    ? BG_XDP_NATIVE
	       : mode == BG_MODE_GENERIC ? BG_XDP_GENERIC
					 : BG_XDP_NONE;
}

int bg_hooks_detach(uint64_t instance, int ifindex, struct bg_error *err)
{
	return bg_xdp_detach(instance, ifindex, err)
		       ?: bg_tc_detach(instance, ifindex, BG_HOOK_TC_INGRESS, err)
		       ?: bg_tc_detach(instance, ifindex, BG_HOOK_TC_EGRESS, err);
}

bool bg_hooks_are_intact(uint64_t instance, const struct bg_attachment *attachment, bool check_tc)
{
	int ifindex = attachment->link.index;

	if (check_tc && attachment->egress &&
	    !bg_tc_is_attached(instance, ifindex, BG_HOOK_TC_EGRESS))
		return false;
	if (!attachment->ingress)
		return true;
	if (attachment->mode == BG_MODE_TC)
		return !check_tc || bg_tc_is_attached(instance, ifindex, BG_HOOK_TC_INGRESS);
	return bg_xdp_find(instance, ifindex).mode == xdp_mode_of(attachment->mode);
}

static int use_tc(struct bg_datapath *datapath, int ifindex, struct bg_error *err)
{
	return bg_tc_attach(datapath, ifindex, BG_HOOK_TC_INGRESS, err)
		       ?: bg_xdp_detach(bg_datapath_control(datapath)->instance, ifindex, err);
}

/* The two XDP modes exclude each other, so tc stands in while one gives way to the other. */
static int use_xdp(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
		   struct bg_error *err)
{
	uint64_t instance = bg_datapath_control(datapath)->instance;
	enum bg_xdp_mode present = bg_xdp_find(instance, ifindex).mode;

	return (present && present != mode ? use_tc(datapath, ifindex, err) : 0)
		       ?: bg_xdp_attach(datapath, ifindex, mode, err)
		       ?: bg_tc_detach(instance, ifindex, BG_HOOK_TC_INGRESS, err);
}

/* Why auto need not even try native XDP, or NULL. */
static const char *reason_for_tc(const struct bg_link *link, bool names)
{
	if (!strcmp(link->kind, "veth"))
		return "on veth, XDP turns off segmentation offload and tc is faster";
	if (link->framing != BG_FRAMING_ETHERNET ||
	    bg_words_include("bridge vlan macvlan dummy", link->kind))
		return "the driver has no native XDP, and tc is faster than generic XDP";
	if (names && bg_link_hides_tags(link))
		return "the card hides VLAN tags from XDP, which could not answer a dropped name";
	return NULL;
}

static void attach_ingress(struct bg_datapath *datapath, struct bg_attachment *attachment)
{
	bool automatic = attachment->wanted == BG_MODE_AUTO;
	const char *reason =
		automatic ? reason_for_tc(&attachment->link, bg_datapath_features(datapath).names)
			  : "as requested";
	int ifindex = attachment->link.index;
	struct bg_error err;

	attachment->mode = !automatic ? attachment->wanted : reason ? BG_MODE_TC : BG_MODE_NATIVE;
	bg_copy_string(attachment->reason, reason ?: "the driver has native XDP");
	/* A link that cannot have the mode it asked for is still filtered. */
	if (attachment->mode != BG_MODE_TC &&
	    use_xdp(datapath, ifindex, xdp_mode_of(attachment->mode), &err)) {
		attachment->mode = BG_MODE_TC;
		snprintf(attachment->reason, sizeof(attachment->reason),
			 "%.100s, and tc is faster than generic XDP", err.message);
		if (!automatic) {
			bg_copy_string(attachment->reason, "in place of XDP");
			bg_copy_string(attachment->problem, err.message);
		}
	}
	attachment->ingress = attachment->mode != BG_MODE_TC || !use_tc(datapath, ifindex, &err);
	if (!attachment->ingress)
		bg_copy_string(attachment->problem, err.message);
	attachment->dispatched =
		attachment->mode != BG_MODE_TC &&
		bg_xdp_find(bg_datapath_control(datapath)->instance, ifindex).dispatched;
}

void bg_hooks_attach(struct bg_datapath *datapath, struct bg_attachment *attachment)
{
	struct bg_error err;

	attachment->problem[0] = '\0';
	attach_ingress(datapath, attachment);
	attachment->egress =
		!bg_tc_attach(datapath, attachment->link.index, BG_HOOK_TC_EGRESS, &err);
	if (!attachment->egress && !attachment->problem[0])
		bg_copy_string(attachment->problem, err.message);
}
