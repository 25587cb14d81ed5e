/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "replay/capture.h"

#include <fcntl.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "datapath/parse/envelope.h"
#include "fetch/sandbox.h"

enum { BUFFER_SIZE = 256 << 10, TYPE_FROM_IP = -1 };

struct framing {
	int link_type;
	/* The header to take off, and where in it the EtherType is. */
	uint32_t header;
	int type_at;
};

static const struct framing framings[] = {
	{DLT_EN10MB, ETH_HLEN, offsetof(struct ethhdr, h_proto)},
	{DLT_LINUX_SLL, SLL_HDR_LEN, offsetof(struct sll_header, sll_protocol)},
	{DLT_LINUX_SLL2, SLL2_HDR_LEN, offsetof(struct sll2_header, sll2_protocol)},
	{DLT_RAW, 0, TYPE_FROM_IP},
	{DLT_IPV4, 0, TYPE_FROM_IP},
	{DLT_IPV6, 0, TYPE_FROM_IP},
	{DLT_NULL, 4, TYPE_FROM_IP},
	{DLT_LOOP, 4, TYPE_FROM_IP},
};

/* A frame with nothing after its header goes on empty, to keep the numbering. */
static void write_frame(FILE *out, const struct framing *framing, const struct pcap_pkthdr *header,
			const uint8_t *bytes)
{
	uint32_t payload = header->caplen - MIN(header->caplen, framing->header);
	struct bg_captured frame = {
		.time = (int64_t)((uint64_t)header->ts.tv_sec * 1000000 + header->ts.tv_usec),
		.length = MIN(ETH_HLEN + payload, BG_REPLICA_FRAME_MAX),
	};
	struct ethhdr link = {0};

	frame.cut_short = header->caplen < header->len || frame.length < ETH_HLEN + payload;
	if (payload && framing->type_at == TYPE_FROM_IP)
		link.h_proto = htons(bytes[framing->header] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP);
	else if (payload)
		memcpy(&link.h_proto, bytes + framing->type_at, sizeof(link.h_proto));
	fwrite(&frame, sizeof(frame), 1, out);
	fwrite(&link, sizeof(link), 1, out);
	fwrite(bytes + framing->header, 1, frame.length - ETH_HLEN, out);
}

static int write_frames(pcap_t *pcap, FILE *out, struct bg_error *err)
{
	const struct framing *framing = framings;
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	int rc;

	while (framing->link_type != pcap_datalink(pcap))
		if (++framing == framings + bg_count_of(framings))
			return bg_fail(
				err, -EINVAL,
				"its link type is %s, not Ethernet, Linux cooked or raw IP",
				pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)));
	while ((rc = pcap_next_ex(pcap, &header, &bytes)) == 1)
		write_frame(out, framing, header, bytes);
	return rc == PCAP_ERROR_BREAK ? 0 : bg_fail(err, -EINVAL, "%s", pcap_geterr(pcap));
}

static int parse(FILE *in, FILE *out, struct bg_error *err)
{
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_fopen_offline(in, reason);

	if (!pcap)
		return bg_fail(err, -EINVAL, "not a pcap or pcapng capture: %s", reason);
	return write_frames(pcap, out, err);
}

/* Reads stdin and writes stdout. */
static _Noreturn void run_parser(pid_t parent)
{
	static char buffers[2][BUFFER_SIZE];
	struct bg_captured end = {.is_end = true};
	struct bg_error err;

	bg_close_from(STDERR_FILENO);
	setvbuf(stdin, buffers[0], _IOFBF, BUFFER_SIZE);
	setvbuf(stdout, buffers[1], _IOFBF, BUFFER_SIZE);
	if (bg_sandbox_enter(parent, &err) ?: parse(stdin, stdout, &err))
		end.length = strlen(err.message);
	fwrite(&end, sizeof(end), 1, stdout);
	fwrite(err.message, 1, end.length, stdout);
	_exit(fflush(stdout) != 0);
}

int bg_capture_open(struct bg_capture *capture, const char *path, struct bg_error *err)
{
	static char buffer[BUFFER_SIZE];
	bool is_stdin = !strcmp(path, "-");
	bg_autoclose int file = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	pid_t parent = getpid();
	int ends[2];

	capture->label = is_stdin ? "standard input" : path;
	if (file < 0)
		return bg_fail_errno(err, "cannot open %s", capture->label);
	if (pipe(ends) || (capture->parser = fork()) < 0)
		return bg_fail_errno(err, "cannot start the capture's parser");
	if (!capture->parser) {
		dup2(file, STDIN_FILENO);
		dup2(ends[1], STDOUT_FILENO);
		run_parser(parent);
	}
	close(ends[1]);
	fcntl(ends[0], F_SETPIPE_SZ, 4 * BUFFER_SIZE);
	capture->frames = fdopen(ends[0], "r");
	if (!capture->frames)
		return bg_fail_memory(err);
	setvbuf(capture->frames, buffer, _IOFBF, sizeof(buffer));
	return 0;
}

int bg_capture_next(struct bg_capture *capture, struct bg_error *err)
{
	struct bg_captured *frame = &capture->frame;
	struct bg_quoted reason;

	if (!fread(frame, sizeof(*frame), 1, capture->frames) ||
	    frame->length > sizeof(capture->bytes) ||
	    fread(capture->bytes, 1, frame->length, capture->frames) != frame->length)
		return bg_fail(err, -EIO, "%s: its parser died after frame %llu", capture->label,
			       (unsigned long long)capture->number);
	if (!frame->is_end) {
		capture->number++;
		return 1;
	}
	if (!frame->length)
		return 0;
	reason = bg_quote((const char *)capture->bytes, frame->length);
	if (!capture->number)
		return bg_fail(err, -EINVAL, "%s: %s", capture->label, reason.text);
	return bg_fail(err, -EINVAL, "%s: frame %llu: %s", capture->label,
		       (unsigned long long)capture->number + 1, reason.text);
}

void bg_capture_close(struct bg_capture *capture)
{
	if (capture->frames)
		fclose(bg_move(&capture->frames));
	if (capture->parser > 0) {
		kill(capture->parser, SIGKILL);
		waitpid(capture->parser, NULL, 0);
	}
}
