/* A campaign's result on the standard output. `failure` is why the run broke off, or NULL. */
#pragma once

#include "tools/crashtest/power/campaign.h"

void report_print(const struct campaign_options *options, const struct campaign_result *result,
                  const char *failure);
void report_print_json(const struct campaign_options *options, const struct campaign_result *result,
                       const char *failure);
