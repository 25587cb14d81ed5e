/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The connection. The client's own reconnecting is off: it would send stale writes afterwards. */

#include "fleet/broker_session.h"

#include <stdarg.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/text.h"

enum { CONNECT_TIMEOUT_MS = 2000, WRITE_TIMEOUT_MS = 30000, ANNOUNCEMENTS_QUEUED = 256 };

struct bg_subject bg_subject(const char *format, ...)
{
	struct bg_subject subject;
	va_list args;

	va_start(args, format);
	vsnprintf(subject.text, sizeof(subject.text), format, args);
	va_end(args);
	return subject;
}

static struct bg_subject announcement_subject(const struct bg_broker *broker)
{
	return bg_subject("bloomgate.%s.head", broker->fleet);
}

int bg_nats_result(natsStatus status, jsErrCode code, struct bg_error *err)
{
	natsStatus last = NATS_OK;
	const char *detail = status ? nats_GetLastError(&last) : NULL;
	/* The client starts with its own file and line. */
	const char *after_place = detail && last == status ? strstr(detail, "): ") : NULL;
	struct bg_quoted cause =
		bg_quote_string(after_place ? after_place + 3 : natsStatus_GetText(status));

	if (!status)
		return 0;
	if (code == JSStreamWrongLastSequenceErr)
		return bg_fail(err, -EBUSY, "other publishers kept getting in first");
	if (status == NATS_NOT_FOUND || code == JSStreamNotFoundErr || code == JSNoMessageFoundErr)
		return bg_fail(err, -ENOENT, "it is not in the fleet's store");
	if (status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS || status == NATS_IO_ERROR ||
	    status == NATS_CONNECTION_CLOSED || status == NATS_CONNECTION_DISCONNECTED ||
	    status == NATS_STALE_CONNECTION || code == JSClusterNotAvailErr ||
	    code == JSClusterNotLeaderErr || code == JSClusterNoPeersErr ||
	    code == JSStreamOfflineErr)
		return bg_fail(err, -EAGAIN, "the NATS cluster does not answer: %s", cause.text);
	return bg_fail(err, -EIO, "NATS: %s", cause.text);
}

static void lock_out_requests(struct bg_broker *broker)
{
	pthread_mutex_lock(&broker->turnstile);
	pthread_rwlock_wrlock(&broker->lock);
	pthread_mutex_unlock(&broker->turnstile);
}

struct bg_broker *bg_broker_new(const struct bg_fleet_settings *settings,
				const struct bg_broker_listener *listener)
{
	struct bg_broker *broker = malloc(sizeof(*broker));

	if (broker)
		*broker = (struct bg_broker){.settings = settings,
					     .listener = listener,
					     .fleet = settings->name,
					     .lock = PTHREAD_RWLOCK_INITIALIZER,
					     .turnstile = PTHREAD_MUTEX_INITIALIZER};
	return broker;
}

void bg_broker_free(struct bg_broker *broker)
{
	if (!broker)
		return;
	bg_broker_disconnect(broker);
	while (broker->callbacks)
		usleep(1000);
	free(broker);
}

static void on_announcement(bg_unused natsConnection *connection,
			    bg_unused natsSubscription *subscription, natsMsg *message,
			    void *context)
{
	const struct bg_broker_listener *listener = ((struct bg_broker *)context)->listener;
	const char *data = natsMsg_GetData(message) ?: "";

	listener->announced((struct bg_span){data, data + natsMsg_GetDataLength(message)},
			    listener->context);
	natsMsg_Destroy(message);
}

static void on_unsubscribed(void *broker)
{
	((struct bg_broker *)broker)->callbacks--;
}

static void on_closed(bg_unused natsConnection *connection, void *context)
{
	struct bg_broker *broker = context;

	broker->listener->disconnected(broker->listener->context);
	broker->callbacks--;
}

/* Without one the client prints to stderr. A refused request shows as a time-out. */
static void on_error(bg_unused natsConnection *connection, bg_unused natsSubscription *subscription,
		     bg_unused natsStatus status, bg_unused void *context)
{
}

static int set_password(const struct bg_broker *broker, natsOptions *options, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	int rc = bg_read_file(broker->settings->password_file, &text, 4096, err);
	struct bg_span line = bg_buffer_span(&text);

	if (rc || !text.data)
		return rc ?: bg_fail_memory(err);
	line = bg_span_trim(line);
	text.data[line.end - text.data] = '\0';
	rc = bg_nats_result(natsOptions_SetUserInfo(options, broker->settings->user, line.at), 0,
			    err);
	explicit_bzero(text.data, text.length);
	return rc;
}

static int set_security(const struct bg_broker *broker, natsOptions *options, struct bg_error *err)
{
	const char *ca = broker->settings->ca, *certificate = broker->settings->certificate,
		   *credentials = broker->settings->credentials;
	natsStatus status =
		natsOptions_SetSecure(options, ca || certificate || !broker->settings->insecure);

	if (!status && ca)
		status = natsOptions_LoadCATrustedCertificates(options, ca);
	if (!status && certificate)
		status = natsOptions_LoadCertificatesChain(
			options, certificate, broker->settings->certificate_key ?: certificate);
	if (!status && credentials)
		status = natsOptions_SetUserCredentialsFromFiles(options, credentials, NULL);
	if (status || !broker->settings->user)
		return bg_nats_result(status, 0, err);
	return set_password(broker, options, err);
}

static natsStatus set_behaviour(struct bg_broker *broker, natsOptions *options, const char *server)
{
	return natsOptions_SetURL(options, server)
		       ?: natsOptions_SetName(options, broker->settings->host)
		       ?: natsOptions_SetAllowReconnect(options, false)
		       ?: natsOptions_SetTimeout(options, CONNECT_TIMEOUT_MS)
		       ?: natsOptions_SetWriteDeadline(options, WRITE_TIMEOUT_MS)
		       ?: natsOptions_SetSendAsap(options, true)
		       ?: natsOptions_SetNoEcho(options, true)
		       ?: natsOptions_SetErrorHandler(options, on_error, NULL)
		       ?: natsOptions_SetClosedCB(options, on_closed, broker);
}

static natsStatus open_session(struct bg_broker *broker, natsConnection *connection)
{
	jsOptions options;
	natsStatus status;

	jsOptions_Init(&options);
	options.Wait = BG_REQUEST_TIMEOUT_MS;
	lock_out_requests(broker);
	broker->callbacks++;
	broker->connection = connection;
	status = natsConnection_JetStream(&broker->jetstream, connection, &options)
			 ?: natsConnection_Subscribe(&broker->announcements, connection, announcement_subject(broker).text, on_announcement, broker)
			 ?: natsSubscription_SetOnCompleteCB(broker->announcements, on_unsubscribed, broker);
	broker->callbacks += !status;
	pthread_rwlock_unlock(&broker->lock);
	return status
		       ?: natsSubscription_SetPendingLimits(broker->announcements,
							    ANNOUNCEMENTS_QUEUED, 4 << 20);
}

static int connect_to(struct bg_broker *broker, const char *server, struct bg_error *err)
{
	natsConnection *connection = NULL;
	natsOptions *options = NULL;
	int rc = bg_nats_result(natsOptions_Create(&options) ?: set_behaviour(broker, options, server), 0, err)
			 ?: set_security(broker, options, err)
			 ?: bg_nats_result(natsConnection_Connect(&connection, options) ?: open_session(broker, connection), 0, err);

	natsOptions_Destroy(options);
	if (!rc)
		return 0;
	bg_broker_disconnect(broker);
	return bg_fail_in(err, rc, "cannot connect to %s", server);
}

int bg_broker_connect(struct bg_broker *broker, struct bg_error *err)
{
	const bg_strings *servers = &broker->settings->server;
	uint16_t first;
	int rc = -EINVAL;

	bg_broker_disconnect(broker);
	bg_random_bytes(&first, sizeof(first));
	for (size_t i = 0; rc && i < servers->count; i++)
		rc = connect_to(broker, servers->items[(first + i) % servers->count], err);
	return rc;
}

void bg_broker_disconnect(struct bg_broker *broker)
{
	if (!broker->connection)
		return;
	/* Requests in flight fail at once, and let go of the lock. */
	natsConnection_Close(broker->connection);
	lock_out_requests(broker);
	natsSubscription_Destroy(bg_move(&broker->announcements));
	jsCtx_Destroy(bg_move(&broker->jetstream));
	natsConnection_Destroy(bg_move(&broker->connection));
	pthread_rwlock_unlock(&broker->lock);
}

bool bg_broker_is_connected(struct bg_broker *broker)
{
	bg_broker_use(broker);

	return broker->connection && !natsConnection_IsClosed(broker->connection);
}

size_t bg_broker_message_limit(struct bg_broker *broker)
{
	bg_broker_use(broker);

	return broker->connection ? natsConnection_GetMaxPayload(broker->connection) : 0;
}

void bg_broker_announce(struct bg_broker *broker, struct bg_span message)
{
	bg_broker_use(broker);

	if (broker->connection)
		natsConnection_Publish(broker->connection, announcement_subject(broker).text,
				       message.at, bg_span_length(message));
}
