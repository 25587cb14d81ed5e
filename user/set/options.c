/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/options.h"

#include <ctype.h>
#include <math.h>

static struct bg_quoted text_of(const json_t *value)
{
	bg_autofree char *dumped =
		json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

	return bg_quote_string(json_string_value(value) ?: dumped ?: "");
}

/* A comma counts only between thousands, since in "1,5M" it is a decimal point. */
static void drop_separators(char *text)
{
	char *out = text;

	for (; *text; text++)
		if ((*text != ',' && *text != '_') || strspn(text + 1, "0123456789") != 3)
			*out++ = *text;
	*out = '\0';
}

static int parse_keys(struct bg_quoted given, uint64_t *keys, struct bg_error *err)
{
	static const char suffixes[] = "KMGT";
	struct bg_quoted plain = given;
	const char *suffix;
	double value;
	char *end;

	drop_separators(plain.text);
	value = strtod(plain.text, &end);
	suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
	if (suffix) {
		value = round(value * pow(1000, suffix - suffixes + 1));
		end++;
	}
	if (*end || !(value >= 1 && value <= BG_FILTER_KEYS_MAX) || value != floor(value))
		return bg_fail(
			err, -EINVAL,
			"keys: '%s' is not a whole number from 1 to 2^40, such as 5000 or 20M",
			given.text);
	*keys = value;
	return 0;
}

static int parse_rate(struct bg_quoted given, double *rate, struct bg_error *err)
{
	char *end;
	double value = strtod(given.text, &end);

	if (*end == '%') {
		value /= 100;
		end++;
	}
	if (*end || !(value >= BG_FILTER_RATE_MIN && value < 1))
		return bg_fail(err, -EINVAL,
			       "rate: '%s' is not a number from %g to below 1, such as 0.01 or 1%%",
			       given.text, BG_FILTER_RATE_MIN);
	*rate = value;
	return 0;
}

int bg_set_options_update(struct bg_set_options *options, const json_t *given, struct bg_error *err)
{
	const json_t *kind = json_object_get(given, "kind"), *keys = json_object_get(given, "keys"),
		     *rate = json_object_get(given, "rate");

	if (kind && bg_filter_kind_parse(text_of(kind).text, &options->kind))
		return bg_fail(err, -EINVAL,
			       "kind: '%s' is not bloom, blocked, counting, scalable or cuckoo",
			       text_of(kind).text);
	return (keys ? parse_keys(text_of(keys), &options->keys, err) : 0)
		       ?: (rate ? parse_rate(text_of(rate), &options->rate, err) : 0);
}
