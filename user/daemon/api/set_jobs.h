/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Requests about sets. Each runs on a thread of its own, so that the loop never waits for one. */

#include "daemon/api/api.h"
#include "set/set.h"

/* Who may make a request, besides root. */
enum bg_set_right {
	/* The bloomgate group, and the set's own. */
	BG_SET_READ,
	/* The set's own group. */
	BG_SET_CHANGE,
	/* The request is not about an existing set, and its route has settled the matter. */
	BG_SET_NONE,
};

struct bg_set_job {
	/* Off the loop, where it must not touch `request`. It fills `result` or `lines`. */
	int (*run)(struct bg_set_job *job, struct bg_error *err);
	enum bg_set_right right;
	struct bg_set_options options;
	uint64_t snapshot;
	bool compact, print_new;

	/* Filled in by bg_set_job_start(). */
	struct bg_api *api;
	struct bg_request *request;
	char name[BG_LABEL_MAX + 2];
	json_t *given;
	struct evbuffer *body;
	bool json_body, as_text, admitted;
	struct bg_sets *sets;
	struct bg_set *set;

	json_t *result;
	struct bg_buffer lines;
	size_t matched;
	int rc;
	struct bg_error err;
};

/* Copies `wanted`, and replies when it has run. */
int bg_set_job_start(struct bg_request *request, const struct bg_set_job *wanted,
		     struct bg_error *err);

/* Route handlers, from set_keys.c. */
int bg_api_set_check(struct bg_request *request, struct bg_error *err);
int bg_api_set_add(struct bg_request *request, struct bg_error *err);
int bg_api_set_delete(struct bg_request *request, struct bg_error *err);
