/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Values go through each bucket's stream, because the client's kvStore calls hide the error code
 * that tells a lost race from an outage, cannot ask for the leader's answer, and list values by
 * making the cluster elect a consumer.
 */

#include <sys/param.h>

#include "base/clock.h"
#include "fleet/broker_session.h"

enum { REPORT_BYTES_MAX = 4096, REPORTS_IN_FLIGHT = 256, SLOWEST_BYTES_PER_MS = 100 };

#define REPORT_LIFE_NS (7LL * 86400 * 1000000000)

/* In the order in which they are made, so where there is a manifest, the others exist. */
enum bucket { CHUNKS, HOSTS, MANIFEST, BUCKETS };

static const kvConfig buckets[BUCKETS] = {
	[CHUNKS] = {"bloomgate_pieces"},
	[HOSTS] = {"bloomgate_hosts", .MaxValueSize = REPORT_BYTES_MAX, .TTL = REPORT_LIFE_NS},
	[MANIFEST] = {"bloomgate_head", .History = BG_MANIFEST_HISTORY},
};

static struct bg_subject name_of(const struct bg_broker *broker, enum bucket bucket)
{
	return bg_subject("%s-%s", buckets[bucket].Bucket, broker->fleet);
}

static struct bg_subject stream_of(const struct bg_broker *broker, enum bucket bucket)
{
	return bg_subject("KV_%s", name_of(broker, bucket).text);
}

static struct bg_subject subject_of(const struct bg_broker *broker, enum bucket bucket,
				    const char *key)
{
	return bg_subject("$KV.%s.%s", name_of(broker, bucket).text, key);
}

static int check_connected(const struct bg_broker *broker, struct bg_error *err)
{
	return broker->jetstream ? 0 : bg_fail(err, -EAGAIN, "there is no connection to NATS");
}

static void free_info(jsStreamInfo **info)
{
	jsStreamInfo_Destroy(*info);
}

/* With a pattern, it lists the subjects that match. */
static int read_info(struct bg_broker *broker, enum bucket bucket, const char *pattern,
		     jsStreamInfo **info, struct bg_error *err)
{
	struct bg_subject filter = subject_of(broker, bucket, pattern ?: "");
	jsOptions options = {.Stream.Info.SubjectsFilter = pattern ? filter.text : NULL};
	jsErrCode code = 0;
	natsStatus status;

	if (check_connected(broker, err))
		return -EAGAIN;
	status = js_GetStreamInfo(info, broker->jetstream, stream_of(broker, bucket).text, &options,
				  &code);
	return bg_nats_result(status, code, err);
}

static int find_bucket(struct bg_broker *broker, enum bucket bucket, struct bg_error *err)
{
	bg_scoped(free_info) jsStreamInfo *info = NULL;

	return read_info(broker, bucket, NULL, &info, err);
}

static int create_bucket(struct bg_broker *broker, enum bucket bucket, struct bg_error *err)
{
	struct bg_subject name = name_of(broker, bucket);
	kvConfig config = buckets[bucket];
	kvStore *store = NULL;
	int rc = find_bucket(broker, bucket, err);

	if (rc != -ENOENT)
		return rc;
	config.Bucket = name.text;
	config.Replicas = (int)broker->settings->replicas;
	rc = bg_nats_result(js_CreateKeyValue(&store, broker->jetstream, &config), 0, err);
	kvStore_Destroy(store);
	/* Servers that are still starting look like too few of them. */
	return rc ? bg_fail_in(err, -EAGAIN, "cannot create bucket %s with %d replicas", name.text,
			       config.Replicas)
		  : 0;
}

int bg_broker_create_buckets(struct bg_broker *broker, struct bg_error *err)
{
	bg_broker_use(broker);
	int rc = 0;

	for (int bucket = 0; !rc && bucket < BUCKETS; bucket++)
		rc = create_bucket(broker, bucket, err);
	return rc;
}

static struct bg_span data_of(const natsMsg *message)
{
	const char *data = natsMsg_GetData(message) ?: "";

	return (struct bg_span){data, data + natsMsg_GetDataLength(message)};
}

static int take_value(natsMsg *message, struct bg_buffer *value, struct bg_error *err)
{
	value->length = 0;
	bg_buffer_append(value, data_of(message).at, bg_span_length(data_of(message)));
	natsMsg_Destroy(message);
	return value->failed ? bg_fail_memory(err) : 0;
}

int bg_broker_get_manifest(struct bg_broker *broker, uint64_t *sequence, struct bg_buffer *value,
			   struct bg_error *err)
{
	struct bg_subject stream = stream_of(broker, MANIFEST);
	natsMsg *message = NULL;
	jsErrCode code = 0;
	natsStatus status;
	bg_broker_use(broker);

	if (check_connected(broker, err))
		return -EAGAIN;
	status = *sequence ? js_GetMsg(&message, broker->jetstream, stream.text, *sequence, NULL,
				       &code)
			   : js_GetLastMsg(&message, broker->jetstream, stream.text,
					   subject_of(broker, MANIFEST, "head").text, NULL, &code);
	if (status)
		return bg_nats_result(status, code, err);
	*sequence = natsMsg_GetSequence(message);
	broker->manifest_time = natsMsg_GetTime(message) / 1000000;
	return take_value(message, value, err);
}

int64_t bg_broker_manifest_time(const struct bg_broker *broker)
{
	return broker->manifest_time;
}

static int64_t timeout_for(size_t bytes)
{
	return BG_REQUEST_TIMEOUT_MS + bytes / SLOWEST_BYTES_PER_MS;
}

static int publish(struct bg_broker *broker, const char *subject, struct bg_span value,
		   jsPubOptions options, struct bg_error *err)
{
	jsErrCode code = 0;
	natsStatus status;

	if (check_connected(broker, err))
		return -EAGAIN;
	options.MaxWait = timeout_for(bg_span_length(value));
	status = js_Publish(NULL, broker->jetstream, subject, value.at, bg_span_length(value),
			    &options, &code);
	return bg_nats_result(status, code, err);
}

/*
 * A 2.9 cluster checks a key's expected sequence before it orders the writes, so two in flight can
 * both pass. The stream's is checked in order, which is why the manifest has a bucket to itself.
 */
int bg_broker_swap_manifest(struct bg_broker *broker, uint64_t sequence, struct bg_span value,
			    struct bg_error *err)
{
	jsPubOptions expected = {.ExpectLastSeq = sequence,
				 .ExpectLastSubjectSeq = sequence,
				 .ExpectNoMessage = !sequence};
	bg_broker_use(broker);

	return publish(broker, subject_of(broker, MANIFEST, "head").text, value, expected, err);
}

bool bg_broker_is_moving_chunks(const struct bg_broker *broker)
{
	return bg_boot_ms() - broker->chunk_moved_at < timeout_for(512 << 10);
}

static int note_chunk(struct bg_broker *broker, int rc)
{
	if (!rc)
		broker->chunk_moved_at = bg_boot_ms();
	return rc;
}

int bg_broker_get_chunk(struct bg_broker *broker, const char *key, size_t size,
			struct bg_buffer *value, struct bg_error *err)
{
	struct bg_subject stream = stream_of(broker, CHUNKS),
			  subject = subject_of(broker, CHUNKS, key);
	jsOptions patient = {.Wait = timeout_for(size)};
	natsMsg *message = NULL;
	jsErrCode code = 0;
	natsStatus status;
	bg_broker_use(broker);

	if (check_connected(broker, err))
		return -EAGAIN;
	status = js_DirectGetMsg(&message, broker->jetstream, stream.text, &patient,
				 &(jsDirectGetMsgOptions){.LastBySubject = subject.text});
	if (status)
		status = js_GetLastMsg(&message, broker->jetstream, stream.text, subject.text,
				       &patient, &code);
	return note_chunk(broker, bg_nats_result(status, code, err))
		       ?: take_value(message, value, err);
}

int bg_broker_put_chunk(struct bg_broker *broker, const char *key, struct bg_span value,
			struct bg_error *err)
{
	bg_broker_use(broker);

	return note_chunk(broker, publish(broker, subject_of(broker, CHUNKS, key).text, value,
					  (jsPubOptions){0}, err));
}

/* What follows "$KV.BUCKET.". */
static const char *key_in(const char *subject)
{
	struct bg_span rest = bg_span_of(subject);

	bg_span_cut(&rest, '.');
	bg_span_cut(&rest, '.');
	return rest.at;
}

int bg_broker_list_chunks(struct bg_broker *broker, const char *pattern, json_t **keys,
			  struct bg_error *err)
{
	bg_scoped(free_info) jsStreamInfo *info = NULL;
	bg_broker_use(broker);
	int rc = read_info(broker, CHUNKS, pattern, &info, err);

	if (rc)
		return rc;
	*keys = json_object();
	for (int i = 0; info->State.Subjects && i < info->State.Subjects->Count; i++)
		if (json_object_set_new_nocheck(
			    *keys, key_in(info->State.Subjects->List[i].Subject), json_true()))
			return bg_fail_memory(err);
	return 0;
}

/* Unlike a deletion, this leaves no marker behind. */
int bg_broker_purge_chunks(struct bg_broker *broker, const char *pattern, struct bg_error *err)
{
	struct bg_subject filter = subject_of(broker, CHUNKS, pattern);
	jsOptions options = {.Stream.Purge.Subject = filter.text};
	bg_broker_use(broker);

	return check_connected(broker, err)
		       ?: bg_nats_result(js_PurgeStream(broker->jetstream,
							stream_of(broker, CHUNKS).text, &options,
							NULL),
					 0, err);
}

int bg_broker_put_report(struct bg_broker *broker, const char *host, struct bg_span report,
			 struct bg_error *err)
{
	struct bg_error ignored;
	bg_broker_use(broker);
	int rc = publish(broker, subject_of(broker, HOSTS, host).text, report, (jsPubOptions){0},
			 err);

	return rc && find_bucket(broker, HOSTS, &ignored) == -ENOENT ? -ENOENT : rc;
}

int bg_broker_get_report_time(struct bg_broker *broker, const char *host, int64_t *time,
			      struct bg_error *err)
{
	natsMsg *message = NULL;
	jsErrCode code = 0;
	natsStatus status;
	bg_broker_use(broker);

	if (check_connected(broker, err))
		return -EAGAIN;
	status = js_GetLastMsg(&message, broker->jetstream, stream_of(broker, HOSTS).text,
			       subject_of(broker, HOSTS, host).text, NULL, &code);
	*time = natsMsg_GetTime(message) / 1000000;
	natsMsg_Destroy(message);
	return bg_nats_result(status, code, err);
}

static natsStatus receive_report(natsSubscription *answers, bg_report_visitor *visit, void *context)
{
	natsMsg *message = NULL;
	const char *subject;
	natsStatus status = natsSubscription_NextMsg(&message, answers, BG_REQUEST_TIMEOUT_MS);

	if (!status && !natsMsgHeader_Get(message, "Nats-Subject", &subject))
		visit(key_in(subject), data_of(message), context);
	natsMsg_Destroy(message);
	return status;
}

/* Many requests are in flight at once, so that a large fleet costs few round trips. */
static natsStatus read_reports(struct bg_broker *broker, const jsStreamStateSubjects *hosts,
			       bg_report_visitor *visit, void *context)
{
	natsSubscription *answers = NULL;
	natsInbox *inbox = NULL;
	natsStatus status =
		natsInbox_Create(&inbox)
			?: natsConnection_SubscribeSync(&answers, broker->connection, inbox);

	for (int asked = 0, answered = 0; !status && answered < hosts->Count; answered++) {
		for (; !status && asked < MIN(answered + REPORTS_IN_FLIGHT, hosts->Count); asked++)
			status = natsConnection_PublishRequest(
				broker->connection,
				bg_subject("$JS.API.DIRECT.GET.%s.%s",
					   stream_of(broker, HOSTS).text,
					   hosts->List[asked].Subject)
					.text,
				inbox, NULL, 0);
		status = status ?: receive_report(answers, visit, context);
	}
	natsSubscription_Destroy(answers);
	natsInbox_Destroy(inbox);
	return status;
}

int bg_broker_each_report(struct bg_broker *broker, bg_report_visitor *visit, void *context,
			  struct bg_error *err)
{
	bg_scoped(free_info) jsStreamInfo *info = NULL;
	bg_broker_use(broker);
	int rc = read_info(broker, HOSTS, ">", &info, err);

	if (rc || !info->State.Subjects)
		return rc == -ENOENT ? 0 : rc;
	return bg_nats_result(read_reports(broker, info->State.Subjects, visit, context), 0, err);
}
