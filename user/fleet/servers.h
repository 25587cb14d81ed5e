/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "model/fleet.h"

/* The addresses of the NATS servers, as an array of texts. It blocks. NULL if none resolves. */
json_t *bg_servers_resolve(const bg_strings *servers);
