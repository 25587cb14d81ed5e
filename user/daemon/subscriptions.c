/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/subscriptions.h"

int bg_subscriptions_record(struct bg_daemon *daemon, const struct bg_update *update,
			    struct bg_error *err)
{
	if (!update->source && !update->remove)
		return 0;
	return bg_catalog_put(daemon->catalog, BG_SOURCES, update->name, update->source, err);
}

void bg_subscriptions_describe(bg_unused struct bg_daemon *daemon,
			       bg_unused const struct bg_list *list, bg_unused json_t *entry)
{
}

const struct bg_module bg_subscriptions_module = {0};
