/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "daemon/core/troubles.h"
#include "kernel/attach.h"
#include "store/segment_store.h"

static struct bg_path catalog_path(void)
{
	return bg_path(BG_PLACE_STATE, "catalog.db");
}

bool bg_state_exists(void)
{
	return !access(catalog_path().text, F_OK);
}

uint64_t bg_state_instance(void)
{
	return bg_instance_id(bg_path(BG_PLACE_STATE, "%s", "").text);
}

/*
 * A read-only disk denies the descriptor that an exclusive record lock needs, so flock() keeps
 * daemons apart. The shared record lock conflicts with the exclusive one that 0.1.0 takes.
 */
static bool try_lock(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) &&
	       !fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK});
}

int bg_state_lock(struct bg_error *err)
{
	struct bg_path directory = bg_path(BG_PLACE_STATE, "%s", ""),
		       path = bg_path(BG_PLACE_STATE, "lock");
	int rc = geteuid() ? bg_fail(err, -EPERM, "this needs root")
			   : bg_make_directory(directory.text, 0755, err);
	int fd;

	if (rc)
		return rc;
	fd = open(path.text, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	/* A backup may lack the file. Where it cannot be made, no daemon can have locked it. */
	if (fd < 0 && (errno == EROFS || errno == ENOSPC || errno == EDQUOT))
		return 0;
	if (fd < 0)
		return bg_fail_errno(err, "cannot open %s", path.text);
	/* A daemon that was just killed may still be on its way out. */
	for (int tries = 0; !try_lock(fd); tries++) {
		if (errno != EWOULDBLOCK)
			return bg_fail_errno(err, "cannot lock %s", path.text);
		if (tries == 100)
			return bg_fail(err, -EBUSY, "another bloomgated is already using %s",
				       directory.text);
		usleep(10000);
	}
	return 0;
}

int bg_state_open(struct bg_catalog **catalog, struct bg_error *err)
{
	struct bg_path path = catalog_path();
	bool is_new, is_lost;
	struct bg_error cause;
	int rc;

	/* If this fails, the disk watch says so and tries again. */
	bg_segment_store_prepare(&is_new, &cause);
	/* It holds the secret headers of feeds. SQLite gives its log the same mode. */
	if (is_new && !bg_state_exists()) {
		bg_autoclose int fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		if (fd < 0)
			return bg_fail_errno(err, "cannot create %s", path.text);
	}
	rc = bg_catalog_open(catalog, path.text, is_new, &cause);
	if (!rc)
		return 0;
	is_lost = rc == -EBADMSG || rc == -ENOENT;
	return bg_fail(
		err, rc, "%s. What the kernel enforces is untouched%s", cause.message,
		is_lost ? ". Restore the catalog from a backup, or move it and segments/ away to start empty"
			: "");
}

int bg_state_open_existing(struct bg_catalog **catalog, json_t **records, struct bg_error *err)
{
	return bg_catalog_open(catalog, catalog_path().text, false, err)
		       ?: bg_catalog_read_records(*catalog, records, err);
}

static int check_room(struct bg_error *err)
{
	struct bg_path directory = bg_path(BG_PLACE_STATE, "%s", "");
	struct statvfs disk;

	if (!statvfs(directory.text, &disk) &&
	    ((disk.f_blocks && !disk.f_bavail) || (disk.f_files && !disk.f_favail)))
		return bg_fail(err, -ENOSPC, "the disk of %s is full", directory.text);
	return 0;
}

struct disk_watch {
	struct bg_core *core;
	struct bg_catalog_job look;
	bool is_looking;
};

static int look(bg_unused struct bg_catalog_job *job, struct bg_catalog *catalog,
		struct bg_error *err)
{
	return bg_catalog_make_writable(catalog, err) ?: bg_segment_store_prepare(&(bool){0}, err) ?: check_room(err);
}

static void report(struct bg_catalog_job *job)
{
	struct disk_watch *watch = bg_container_of(job, struct disk_watch, look);
	struct bg_troubles *troubles = &watch->core->troubles;

	watch->is_looking = false;
	/* A service has mounts of its own, and remounting the host's leaves those read-only. */
	if (job->rc)
		bg_trouble_set(troubles, BG_TROUBLE_DISK, "changes cannot be stored: %s%s",
			       job->err.message,
			       job->rc == -EROFS
				       ? "; if this outlasts a remount, restart bloomgated"
				       : "");
	else if (bg_trouble_clear(troubles, BG_TROUBLE_DISK))
		bg_log("changes can be stored again");
}

static void tick(void *part)
{
	struct disk_watch *watch = part;

	if (!watch->is_looking)
		bg_writer_submit(&watch->core->writer, &watch->look);
	watch->is_looking = true;
}

int bg_disk_watch_new(struct bg_core *core, struct bg_error *err)
{
	static const struct bg_module module = {.tick = tick};
	struct disk_watch *watch = bg_part_new(core, &module, sizeof(*watch));

	if (!watch)
		return bg_fail_memory(err);
	*watch = (struct disk_watch){.core = core, .look = {.run = look, .done = report}};
	watch->look.rc =
		look(&watch->look, bg_writer_borrow_catalog(&core->writer), &watch->look.err);
	report(&watch->look);
	return 0;
}
