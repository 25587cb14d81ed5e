/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/bans/resizer.h"

#include "base/scope.h"
#include "daemon/bans/edit.h"

size_t bg_resizer_spare(const struct bg_resizer *resizer)
{
	size_t entries = bg_overlay_count(resizer->overlay, BG_IS_BANNED) +
			 bg_overlay_count(resizer->overlay, BG_IS_ALLOWED);

	return BG_SMALL_EDIT_KEYS + entries / 16;
}

/* Giving back many megabytes takes milliseconds, so this runs off the loop. */
static void free_resize(void *resize)
{
	bg_overlay_resize_free(resize);
}

static void end(void *context)
{
	struct bg_resizer *resizer = context;
	struct bg_overlay_resize *resize = bg_move(&resizer->resize);

	resizer->is_busy = false;
	if (resize) {
		bg_overlay_resize_end(resize);
		bg_work_run(resizer->loop, free_resize, NULL, resize);
	}
	resizer->done(resizer);
}

static void end_as_task(struct bg_task *task)
{
	end(bg_container_of(task, struct bg_resizer, step));
}

static void fail(struct bg_resizer *resizer, int rc)
{
	resizer->rc = rc;
	resizer->step.run = end_as_task;
	bg_loop_post(resizer->loop, &resizer->step);
}

static void publish(void *context)
{
	struct bg_resizer *resizer = context;

	resizer->rc = bg_overlay_resize_publish(resizer->resize, &resizer->err);
}

static void copy(struct bg_task *task)
{
	struct bg_resizer *resizer = bg_container_of(task, struct bg_resizer, step);
	int rc;

	if (bg_overlay_resize_copy(resizer->resize)) {
		bg_loop_post(resizer->loop, task);
		return;
	}
	rc = bg_work_start(resizer->loop, publish, end, resizer, &resizer->err);
	if (rc)
		fail(resizer, rc);
}

static void allocate(void *context)
{
	struct bg_resizer *resizer = context;

	resizer->rc = bg_overlay_resize_allocate(resizer->resize, &resizer->err);
}

static void start_copying(void *context)
{
	struct bg_resizer *resizer = context;

	resizer->step.run = resizer->rc ? end_as_task : copy;
	resizer->step.run(&resizer->step);
}

void bg_resizer_start(struct bg_resizer *resizer, size_t capacity)
{
	int rc;

	if (resizer->is_busy)
		return;
	resizer->is_busy = true;
	rc = bg_overlay_resize_new(&resizer->resize, resizer->overlay, capacity, &resizer->err)
		     ?: bg_work_start(resizer->loop, allocate, start_copying, resizer,
				      &resizer->err);
	if (rc)
		fail(resizer, rc);
}
