/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The syntax of the file. A document has the stored form of each setting that the file gives:
 * document["filter"]["target_rate"] for a plain section, and document["list"]["NAME"]["action"] for
 * a named one.
 */

#include "base/json.h"
#include "base/span.h"

/* Adds the settings of `text`. It stops at the first mistake, and gives the number of its line. */
int bg_document_read(json_t *document, struct bg_span text, int *line, struct bg_error *err);
/* Passes over each bad line, and over the whole section after a bad header. */
void bg_document_read_valid_lines(json_t *document, struct bg_span text);
