/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "rule/scan.h"

enum { TITLE_MAX = 63 };

struct title {
	char text[TITLE_MAX + 1];
};

static const char *const titles[] = {
	[BG_FIELD_ADDRESS] =
		(" ip ips ipv4 ipv6 dstip ipaddress ipaddresses ipaddr address addresses"
		 " addr cidr cidrs prefix prefixes ipprefix network networks subnet range iprange "),
	[BG_FIELD_DOMAIN] = " domain domains domainname host hosts hostname hostnames fqdn ",
	[BG_FIELD_URL] = " url urls uri phishurl ",
	[BG_FIELD_ANY] = " ioc iocs iocvalue indicator indicators entry entries rule rules ",
	[BG_FIELD_FIRST] = " start first from startip ipstart firstip ipfrom fromip rangestart ",
	[BG_FIELD_LAST] = " end last to endip ipend lastip ipto toip rangeend ",
};

static const char *const remarks[] = {"link",    "reference", "detail",  "source", "report",
				      "comment", "note",      "version", "mask"};

static struct title simplify(struct bg_span text)
{
	struct title title;
	size_t length = 0;

	for (; text.at < text.end && length < TITLE_MAX; text.at++)
		if (bg_is_letter(*text.at) || bg_is_digit(*text.at))
			title.text[length++] = bg_lower(*text.at);
	title.text[length] = '\0';
	return title;
}

bool bg_field_is(struct bg_span title, struct bg_span name)
{
	struct title wanted = simplify(name);

	if (!*wanted.text)
		return bg_span_length(title) == bg_span_length(name) &&
		       !memcmp(title.at, name.at, bg_span_length(name));
	return !strcmp(simplify(title).text, wanted.text);
}

enum bg_field bg_field_of(struct bg_span title)
{
	struct title simple = simplify(title);
	char word[sizeof(simple) + 2] = " ";

	/* A dot makes it data, such as the name "do.main". */
	if (!*simple.text || bg_span_find(title, '.'))
		return BG_FIELD_UNKNOWN;
	memcpy(stpcpy(word + 1, simple.text), " ", 2);
	for (size_t field = BG_FIELD_ADDRESS; field < bg_count_of(titles); field++)
		if (strstr(titles[field], word))
			return field;
	for (size_t i = 0; i < bg_count_of(remarks); i++)
		if (strstr(simple.text, remarks[i]))
			return BG_FIELD_REMARK;
	return BG_FIELD_UNKNOWN;
}
